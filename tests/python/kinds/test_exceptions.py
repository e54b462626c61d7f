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
        hushed.__cause__, hushed.__context__, quiet.__context__ = top, top, hushed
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


def test_a_link_whose_load_raises_arrives_as_its_text():
    sent = python(
        CAUGHT,
        """
        class Cell(str):
            def __new__(cls, row, column): return super().__new__(cls, row + column)
        class Unmade(LookupError):
            def __init__(self, first, second): super().__init__(first)
            def __reduce__(self): return Unmade, ()
        class Unset(LookupError):
            def __setstate__(self, state): raise RuntimeError
        links = KeyError(Cell("a", "1")), Unmade("a1", 2), caught(throw, Unset("a1"))
        links[2].size = 1
        errors = [caught(throw, ValueError("top"), link) for link in links]
        send(pickle.dumps([ip.dumps(errors, protocol) for protocol in (0, 2, 5)]))
        """,
    )
    python(
        """
        for message in pickle.loads(data):
            for error in pickle.loads(message):
                assert type(error.__cause__) in (KeyError, LookupError)
                assert error.args == ("top",) and "a1" in str(error.__cause__)
        """,
        data=sent,
    )


def test_a_guarded_link_has_the_classes_of_the_rest_of_the_message():
    sent = python(
        CAUGHT,
        """
        class Order: pass
        class Late(Exception):
            def __init__(self, order): self.order = order
        late, plain = Late(Order()), Late(7)
        late.__context__ = TimeoutError("slow")
        errors = [caught(throw, ValueError(), link) for link in (late, plain)]
        errors[0].__cause__ = ExceptionGroup("all", [late])
        send(ip.dumps((errors, late, plain, Order)))
        """,
    )
    python(
        """
        (first, second), late, plain, Order = pickle.loads(data)
        for one in (*first.__cause__.exceptions, late):
            assert type(one) is type(plain) and type(one.order) is Order
            assert one.__context__.args == ("slow",)
        assert second.__cause__ is plain
        """,
        data=sent,
    )


def test_what_many_links_share_is_visited_and_written_once():
    sent = python(
        CAUGHT,
        """
        import fractions
        class Counted:
            visits = 0
            def __reduce__(self):
                Counted.visits += 1
                return fractions.Fraction, (1, 2)
        tables = [[str(n) for n in range(5000)], [*map(str, range(5000)), Counted()]]
        errors = [
            [caught(throw, ValueError(), KeyError(row, table)) for row in range(20)]
            for table in tables
        ]
        message = ip.dumps(errors)
        assert Counted.visits == 1 and len(message) < 2 * len(pickle.dumps(tables))
        send(message)
        """,
    )
    python(
        WITHOUT_US,
        """
        for errors, last in zip(pickle.loads(data), ("4999", 0.5)):
            table = errors[0].__cause__.args[1]
            assert table[-1] == last and all(one.__cause__.args[1] is table for one in errors)
        """,
        data=sent,
    )


@pytest.mark.parametrize("cause", [None, KeyError("other")], ids=repr)
def test_a_suppressed_context_stays_behind(cause):
    with pytest.raises(PermissionError) as raised:  # noqa: PT012
        try:
            int("open sesame")
        except ValueError:
            raise PermissionError("wrong word") from cause
    message = ip.dumps(raised.value)
    assert b"sesame" not in message
    assert repr(ip.loads(message).__cause__) == repr(cause)


def test_an_exception_with_its_own_state_methods_is_constructed_if_it_can_be():
    sent = python("""
        class Reads(Exception):
            def __init__(self, text):
                super().__init__("at: " + text)
                self.rows, self.count = (x for x in "ab"), 0
            def __getstate__(self): return {"count": self.count}
        class Merges(Exception):
            def __init__(self, text): self.seen = set()
            def __setstate__(self, state): self.seen.update(state["seen"])
        class Needs(Exception):
            def __init__(self, *, code): self.code = code
            def __getstate__(self): return vars(self)
        reads, merges = Reads("home"), Merges("x")
        reads.count = 3
        merges.seen.add(1)
        send(ip.dumps((reads, merges, Needs(code=4))))
        """)
    python(
        """
        reads, merges, needs = pickle.loads(data)
        assert (str(reads), reads.count, list(reads.rows)) == ("at: home", 3, ["a", "b"])
        assert merges.seen == {1} and needs.code == 4
        """,
        data=sent,
    )


def test_an_os_error_keeps_its_text_as_a_second_base_and_with_no_number():
    sent = python("""
        class Both(ValueError, OSError):
            def __init__(self, *args): super().__init__(*args)
        class Own(OSError):
            def __init__(self, *args): super().__init__(*args)
        errors = [Both("a"), Both(1, "a"), Own(None, "a"), Own(1, None), Own(None, None), Own("a")]
        send(ip.dumps((errors, list(map(str, errors)))))
        """)
    python("errors, texts = pickle.loads(data); assert list(map(str, errors)) == texts", data=sent)


def test_an_exception_that_compares_its_attributes_equals_its_copy():
    sent = python(
        CAUGHT,
        """
        class Coded(Exception):
            def __init__(self, code): self.code = code
            def __eq__(self, other): return vars(self) == vars(other)
        send(ip.dumps(caught(throw, Coded(3))))
        """,
    )
    python("error = pickle.loads(data); assert error == type(error)(3)", data=sent)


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
