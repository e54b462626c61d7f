"""What the interpreter checks or guards by itself: its stack, and its lock."""

import sys
import sysconfig

import pytest
from processes import python, run

DEEP = """
import concurrent.futures, threading
def nested(value):
    for _ in range(60_000):
        value = [value]
    return value
def recursion_in_c_is_stopped():
    class Endless:
        pass
    Endless.__call__ = Endless()
    with raises(RecursionError):
        Endless()()
    return True
def on_a_thread(work):
    threading.stack_size(8 << 20)
    return concurrent.futures.ThreadPoolExecutor(1).submit(work).result()
"""


@pytest.mark.parametrize("call", ["work()", "on_a_thread(work)"])
def test_python_guards_its_stack_during_and_after_a_deep_dump(call):
    sent = python(
        DEEP,
        f"""
        class Leaf:
            def __reduce__(self):
                return bool, (recursion_in_c_is_stopped(),)
        def work():
            send(ip.dumps(nested(Leaf())))
            recursion_in_c_is_stopped()
        {call}
        """,
    )
    python(
        """
        value = pickle.loads(data)
        for _ in range(60_000):
            [value] = value
        assert value is True
        """,
        data=sent,
    )


def test_the_pass_that_does_not_watch_memory_gives_up_within_a_few_thousand_levels():
    levels = python("""
        class Endless:
            levels = 0
            def __reduce__(self):
                if self is root and Endless.levels:  # The second pass has begun.
                    print(Endless.levels, flush=True)
                    os._exit(0)
                Endless.levels += 1
                return list, (Endless(),)
        root = Endless()
        ip.dumps(root)
        """)
    assert 100 < int(levels) < 5000


IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
IMPORT = "import sys, ironpickle; print(getattr(sys, '_is_gil_enabled', lambda: True)())"


def test_the_import_leaves_the_gil_on_and_warns_of_nothing_else():
    result = run([sys.executable, "-E", "-W", "always", "-c", IMPORT])
    warnings = [line for line in result.stderr.decode().splitlines() if "Warning" in line]
    assert result.stdout == b"True\n"
    assert ["ironpickle._native" in line for line in warnings] == [True] * IS_FREE_THREADED


if IS_FREE_THREADED:  # Any other Python refuses the option itself.

    def test_a_python_that_may_not_turn_the_gil_on_is_refused():
        result = run([sys.executable, "-E", "-X", "gil=0", "-c", IMPORT])
        assert result.returncode == 1
        assert b"ImportError: ironpickle needs the GIL" in result.stderr
