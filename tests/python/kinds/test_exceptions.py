"""An exception arrives with all that it holds, and its links never make it fail."""

import pickle

import pytest
from processes import python

import ironpickle as ip

CAUGHT = """
import traceback
def caught(function, *args):
    try:
        function(*args)
    except BaseException as error:
        return error
def throw(error, cause=None):
    if cause is None:
        raise error
    raise error from cause
"""
WITHOUT_US = """
for name in [name for name in sys.modules if name.startswith(("ironpickle", "cloudpickle"))]:
    sys.modules[name] = None
"""


def test_an_exception_keeps_its_text_attributes_and_slots_and_is_not_constructed_again():
    sent = python("""
        import dataclasses
        class Short(ValueError):
            __slots__ = ("missing", "unset")
            def __init__(self, item, *, missing):
                super().__init__(f"{missing} of {item} are missing")
                self.item, self.missing, self.me = item, missing, self
        class Prefixed(Exception):
            def __init__(self, text): super().__init__("oven: " + text)
        @dataclasses.dataclass(frozen=True)
        class Frozen(Exception):
            code: int
        class Made(KeyError, OSError):
            def __new__(cls, *, key): return OSError.__new__(cls, key)
            def __init__(self, *, key): super().__init__(key)
        class Choosy(Exception):
            def __getstate__(self): return {"kept": self.kept}
        choosy = Choosy(1)
        choosy.kept, choosy.rows = 2, (x for x in ())
        errors = Short("eggs", missing=3), Prefixed("cold"), Frozen(code=7), Made(key="k"), choosy
        send(pickle.dumps([ip.dumps(errors, protocol) for protocol in range(2, 6)]))
        """)
    python(
        """
        for message in pickle.loads(data):
            short, prefixed, frozen, made, choosy = pickle.loads(message)
            assert short.args == ("3 of eggs are missing",) and not hasattr(short, "unset")
            assert (short.item, short.missing, short.me) == ("eggs", 3, short)
            assert str(prefixed) == "oven: cold" and frozen.code == 7 and made.args == ("k",)
            assert vars(choosy) == {"kept": 2}
        """,
        data=sent,
    )


def test_built_in_exceptions_keep_what_is_not_in_their_args():
    sent = python("""
        class NoDisk(OSError):
            def __init__(self, disk): super().__init__(19, "no disk", disk)
        class Done(StopIteration):
            def __init__(self): super().__init__(5)
        class Undecoded(UnicodeDecodeError):
            def __init__(self): super().__init__("ascii", b"ab", 0, 1, "why")
        late, syntax = OSError("plain"), SyntaxError("bad")
        late.errno, syntax.lineno = 2, 9
        errors = [NoDisk("sdb"), Done(), Undecoded(), late, syntax, NameError("x", name="x")]
        errors.append(AttributeError("y", name="y", obj=(x for x in ())))
        send(ip.dumps((errors, [str(one) for one in errors])))
        """)
    python(
        """
        errors, texts = pickle.loads(data)
        assert [str(one) for one in errors] == texts
        disk, done, undecoded, late, syntax, name, attribute = errors
        assert (disk.errno, disk.filename, done.value, undecoded.end) == (19, "sdb", 5, 1)
        assert (late.errno, syntax.lineno, name.name, attribute.name) == (2, 9, "x", "y")
        """,
        data=sent,
    )


def test_a_chain_and_a_group_load_where_ironpickle_is_absent():
    sent = python(
        CAUGHT,
        """
        import json, subprocess
        root = caught(json.loads, "{")
        root.add_note("in the settings")
        top = caught(throw, subprocess.CalledProcessError(returncode=3, cmd="make"), root)
        hushed, quiet = KeyError("a"), KeyError("b")
        hushed.__context__, hushed.__suppress_context__, quiet.__context__ = top, True, hushed
        group = ExceptionGroup("both", [hushed, quiet])
        root.__context__ = group
        send(ip.dumps(group))
        """,
    )
    python(
        WITHOUT_US,
        """
        group = pickle.loads(data)
        hushed, quiet = group.exceptions
        top = hushed.__context__
        assert quiet.__context__ is hushed and hushed.__suppress_context__
        assert not quiet.__suppress_context__ and quiet.__cause__ is None
        assert top.returncode == 3 and top.__cause__.pos == 1 and top.__cause__.__context__ is group
        assert top.__cause__.__notes__[0] == "in the settings"
        """,
        data=sent,
    )


def test_a_group_and_a_librarys_exception_can_have_subclasses_with_constructors():
    sent = python("""
        import json
        class Failures(ExceptionGroup):
            def __new__(cls, errors, code): return super().__new__(cls, f"code {code}", errors)
            def __init__(self, errors, code): self.code = code
        class BadFile(json.JSONDecodeError):
            def __init__(self, path):
                super().__init__("bad", "{", 1)
                self.path = path
        send(ip.dumps(Failures([BadFile("a.json")], 4)))
        """)
    python(
        """
        group = pickle.loads(data)
        (bad,) = group.exceptions
        assert (group.message, group.code, bad.path, bad.pos) == ("code 4", 4, "a.json", 1)
        assert str(bad) == "bad: line 1 column 2 (char 1)"
        """,
        data=sent,
    )


def test_the_traceback_is_one_note_with_no_source_or_folder_after_any_number_of_hops(tmp_path):
    (tmp_path / "kitchen.py").write_text("def bake():\n    raise ValueError(len('hunter2'))\n")
    sent = python(
        CAUGHT,
        """
        import kitchen
        error = caught(kitchen.bake)
        message = ip.dumps(error)
        assert b"hunter2" not in message and os.getcwd().encode() not in message
        assert not hasattr(error, "__notes__")
        send(message)
        """,
        files=[tmp_path],
    )
    relayed = python(CAUGHT, "send(ip.dumps(caught(throw, pickle.loads(data))))", data=sent)
    python(
        WITHOUT_US,
        """
        error = pickle.loads(data)
        (note,) = error.__notes__
        assert note.endswith('File "kitchen.py", line 2, in bake') and str(error) == "7"
        """,
        data=relayed,
    )


def test_a_link_that_cannot_be_saved_or_loaded_arrives_as_its_text(tmp_path):
    (tmp_path / "driver.py").write_text("class Down(ConnectionError): pass")
    sent = python(
        CAUGHT,
        """
        import driver
        stuck = LookupError("no row")
        stuck.rows, stuck.__cause__ = (x for x in ()), driver.Down("no route")
        stuck.__cause__.__context__ = TimeoutError("slow")
        send(ip.dumps(caught(throw, ValueError("top"), stuck)))
        """,
        files=[tmp_path],
    )
    check = """
        stuck = pickle.loads(data).__cause__
        assert type(stuck) is LookupError and "no row" in str(stuck)
        down = stuck.__cause__
        assert isinstance(down, ConnectionError) and down.__context__.args == ("slow",)
        """
    python(WITHOUT_US, check, "assert str(down) == 'driver.Down: no route'", data=sent)
    python(check, "assert type(down).__name__ == 'Down'", data=sent, files=[tmp_path])


def test_a_chain_may_be_longer_than_the_recursion_limit():
    sent = python("""
        error = None
        for attempt in range(3000):
            error, error.__context__ = TimeoutError(attempt), error
        send(ip.dumps(error))
        """)
    python(
        """
        error = pickle.loads(data)
        for attempt in reversed(range(3000)):
            assert error.args == (attempt,)
            error = error.__context__
        """,
        data=sent,
    )


@pytest.mark.parametrize(
    "error",
    [KeyError("k"), OSError(2, "gone", "a", None, "b"), ImportError("no", name="m"), SystemExit(2)],
    ids=repr,
)
def test_an_exception_that_pickle_writes_rightly_is_written_as_pickle_does(error):
    assert pickle.dumps(error, 5)[11:] in ip.dumps(error, 5)


def test_a_refusal_names_the_attribute_of_an_exception():
    class Held(Exception):
        def __init__(self):
            self.rows = (x for x in ())

    held = Held()
    with pytest.raises(ip.SaveError, match=r"a generator at held\.rows:"):
        ip.dumps(held)


def test_our_own_errors_keep_their_number_and_notes():
    sent = python("""
        try:
            ip.restore("absent.ipk")
        except FileNotFoundError as error:
            error.add_note("at the start")
            send(ip.dumps(error))
        """)
    python(
        """
        error = pickle.loads(data)
        assert error.errno == 2 and error.__notes__[0] == "at the start"
        """,
        data=sent,
    )


def test_a_pool_reports_an_exception_in_its_own_way_after_install():
    python("""
        import concurrent.futures, multiprocessing
        class Burnt(Exception):
            def __init__(self, dish, minutes): super().__init__(f"{dish} after {minutes}")
        def cook():
            raise Burnt("rice", 40)
        ip.install()
        context = multiprocessing.get_context("fork")
        with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
            errors = [executor.submit(cook).exception()]
        assert type(errors[0]) is Burnt
        with context.Pool(1) as pool:
            pool.apply_async(cook, error_callback=errors.append).wait()
        assert len(errors) == 2
        for error in errors:
            assert str(error) == "rice after 40" and vars(error) == {}
            assert "in cook" in str(error.__cause__)
        """)


def test_a_reducer_in_copyreg_is_left_to_write_an_exception():
    python(
        CAUGHT,
        """
        import copyreg
        copyreg.pickle(KeyError, lambda error: (KeyError, ("theirs",)))
        error = ip.loads(ip.dumps(caught(throw, KeyError("ours"))))
        assert error.args == ("theirs",) and vars(error) == {}
        """,
    )
