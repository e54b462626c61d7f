"""What a function that goes by value finds on the receiver: globals, cells and submodules."""

import textwrap

import pytest
from processes import python

INSTALLED = "sys.path.insert(0, os.path.abspath('site-packages'))"
LIBRARY = """
import contextvars, functools, logging, math, threading
active, lock, calls = contextvars.ContextVar("active"), threading.Lock(), 0
log, LIMITS = logging.getLogger("gauge"), {"most": 10}

def counted(function):
    @functools.wraps(function)
    def wrapper(n):
        global calls
        with lock:
            calls += 1
        return function(n), active.get(None), wrapper
    return wrapper

def clipped(function):
    def wrapper(n):
        log.debug("clipping")
        return min(math.floor(function(n)), LIMITS["most"])
    return wrapper
"""


def folder(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(textwrap.dedent(text))
    return [path]


@pytest.fixture
def library(tmp_path):
    return folder(tmp_path / "new", {"site-packages/gauge/__init__.py": LIBRARY})


def test_a_function_that_a_library_made_uses_the_receivers_own_module(library):
    sent = python(
        INSTALLED,
        """
        import gauge
        gauge.calls, gauge.LIMITS["most"] = 100, 99
        @gauge.counted
        def double(n): return 2 * n
        send(ip.dumps((double, gauge.clipped(abs))))
        """,
        files=library,
    )
    python(
        INSTALLED,
        """
        double, clipped = pickle.loads(data)
        import gauge
        gauge.active.set("here")
        assert double(2) == (4, "here", double) and gauge.calls == 1 and clipped(50) == 10
        assert (double.__name__, double.__module__) == ("double", "__main__")
        gauge.LIMITS["most"] = 99
        assert ip.dumps((double, clipped)) == data or not ONE_PYTHON
        """,
        data=sent,
        files=library,
    )


def test_a_librarys_function_with_simple_globals_works_without_that_library(library, tmp_path):
    older = folder(tmp_path / "old", {"site-packages/gauge/__init__.py": ""})
    simple, other = (
        python(INSTALLED, f"import gauge; send(ip.dumps(gauge.{name}(abs)))", files=library)
        for name in ("clipped", "counted")
    )
    for files in ([], older):
        python(INSTALLED, "assert pickle.loads(data)(-50.5) == 10", data=simple, files=files)
    python("with raises(ip.LoadError, 'gauge'): ip.loads(data)", data=other)


def test_the_users_own_module_and_one_that_is_registered_send_their_globals(library, tmp_path):
    own = folder(tmp_path / "own", {"gauge.py": LIBRARY})
    for files, first in [(own, ""), (library, "ip.register_pickle_by_value(gauge)")]:
        change = "gauge.LIMITS['most'] = 20; send(ip.dumps(gauge.clipped(abs)))"
        sent = python(INSTALLED, "import gauge", first, change, files=files)
        python(INSTALLED, "assert pickle.loads(data)(50) == 20", data=sent, files=files)


def test_a_function_that_the_standard_library_made_uses_the_receivers_own_module():
    sent = python("""
        import contextlib, functools
        send(ip.dumps(contextlib.contextmanager(lambda: (yield 3))))
        """)
    python(
        """
        import contextlib
        manager = pickle.loads(data)
        with manager() as three:
            assert three == 3 and manager.__globals__ is vars(contextlib)
        """,
        data=sent,
    )


PACKAGE = {
    "kit/__init__.py": "",
    "kit/extra.py": "import optional",
    "kit/tools/__init__.py": "",
    "kit/tools/saw.py": "teeth = 24",
    "kit/unused.py": "",
}


@pytest.mark.parametrize(
    "function",
    [
        "lambda: getattr(kit.tools, 'saw').teeth",
        "lambda: getattr(getattr(kit, TOOLS), 'saw').teeth",
        "lambda: getattr(kit.tools, 'was'[::-1]).teeth",
        "lambda: operator.attrgetter('tools.saw.teeth')(kit)",
        "lambda: TEETH(kit)",
        "lambda: [(lambda: kit.tools.saw.teeth)() for _ in 'a'][0]",
        "lambda package=kit: package.tools.saw.teeth",
        "lambda *, package=kit, name='saw': vars(package.tools)[name].teeth",
    ],
)
def test_a_submodule_is_imported_however_the_function_reaches_it(tmp_path, function):
    files = folder(tmp_path, PACKAGE)
    sent = python(
        "import operator, kit.tools.saw, kit.unused",
        "TOOLS, TEETH = 'tools', operator.attrgetter('tools.saw.teeth')",
        f"send(ip.dumps({function}))",
        files=files,
    )
    is_searched = "getattr(kit, " in function
    check = f"assert pickle.loads(data)() == 24 and ('kit.unused' in sys.modules) == {is_searched}"
    python(check, data=sent, files=files)


def test_a_submodule_that_is_only_a_guess_need_not_be_importable(tmp_path):
    sent = python(
        "import kit.extra; send(ip.dumps(lambda: (kit.__name__, 'extra', getattr)))",
        files=folder(tmp_path / "sender", PACKAGE | {"optional.py": ""}),
    )
    files = folder(tmp_path / "receiver", PACKAGE)
    python("assert pickle.loads(data)()[0] == 'kit'", data=sent, files=files)


def test_the_senders_paths_travel_only_with_a_function_that_can_read_them():
    sent = python("""
        __file__, __path__ = "/PRIVATE/train.py", ["/PRIVATE"]
        assert b"PRIVATE" not in ip.dumps(lambda model: (model.eval(), np.__file__))
        def in_class():
            class Settings: home = __file__
            return Settings.home
        readers = [
            lambda: __file__,
            lambda: globals()["__file__"],
            lambda: eval("__file__"),
            lambda: sys._getframe().f_globals["__path__"][0],
            in_class,
        ]
        send(pickle.dumps([ip.dumps(one) for one in readers]))
        """)
    python("assert all('PRIVATE' in ip.loads(one)() for one in pickle.loads(data))", data=sent)


def test_the_body_of_a_class_inside_a_function_has_the_globals_that_it_reads():
    sent = python("""
        width, height = 3, "PRIVATE"
        def make():
            class Box:
                width, height = width, 4
                area: int = width * height
            return Box.area
        send(ip.dumps(make))
        """)
    assert b"PRIVATE" not in sent
    python("assert pickle.loads(data)() == 12", data=sent)


def test_closures_that_share_a_variable_still_share_it():
    sent = python("""
        def counter():
            count = 0
            def add():
                nonlocal count, later
                count += 1
                later = "set"
            return add, lambda: (count, later)
            later = None
        send(ip.dumps([*counter(), *counter()]))
        """)
    python(
        """
        functions = add, read, other_add, other_read = pickle.loads(data)
        assert ip.dumps(functions) == data or not ONE_PYTHON
        add(), add(), other_add()
        assert (read(), other_read()) == ((2, "set"), (1, "set"))
        """,
        data=sent,
    )


def test_a_child_that_is_forked_while_a_thread_saves_a_class_can_save_classes():
    python("""
        import signal, threading
        from cloudpickle.cloudpickle import _DYNAMIC_CLASS_TRACKER_LOCK as lock
        inside, forked = threading.Event(), threading.Event()
        class Stalling(type):
            def __hash__(cls):
                if lock.locked() and not inside.is_set() and cls.__name__ == "Slow":
                    inside.set()
                    forked.wait()
                return id(cls)
        class Slow(metaclass=Stalling): pass
        threading.Thread(target=ip.dumps, args=[Slow], daemon=True).start()
        inside.wait()
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(ip.loads(ip.dumps(Slow)) is not Slow)
        forked.set()
        assert os.waitpid(child, 0)[1] == 0
        """)


def test_an_installed_application_that_is_running_sends_its_own_settings(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/application.py").write_text("""
import ironpickle
RATE = None
def main(rate):
    global RATE
    RATE = rate
    return ironpickle.dumps(lambda: RATE)
""")
    start = "sys.path.append('site-packages'); import application"
    sent = python(start, "send(application.main(5))", files=[tmp_path])
    python(start, "assert pickle.loads(data)() == 5", data=sent, files=[tmp_path])


def test_a_librarys_function_keeps_a_setting_that_the_sender_has_changed(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/scaling.py").write_text("""
import os
SCALE = 2
ORIGIN = os.getpid()
def configure(scale):
    global SCALE
    SCALE = scale
def make():
    return lambda: SCALE, lambda: ORIGIN
""")
    start = "sys.path.append('site-packages'); import scaling"
    sent = python(start, "scaling.configure(10); send(ip.dumps(scaling.make()))", files=[tmp_path])
    check = "assert [one() for one in pickle.loads(data)] == [10, os.getpid()]"
    python(start, check, data=sent, files=[tmp_path])
