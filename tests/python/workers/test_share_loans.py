"""How long the memory of a handle lasts once the sender has dropped it."""

import pytest
from processes import python

FREED = """
import time
def segments():
    return sum("memfd:ironpickle-" in os.path.realpath(one) for one in os.scandir("/proc/self/fd"))
def wait_for(count):
    deadline = time.perf_counter() + 20
    while gc.collect() >= 0 and segments() != count:
        assert time.perf_counter() < deadline, "the memory is still held"
        time.sleep(0.01)
"""


def test_a_handle_loads_however_long_it_has_waited():
    python(
        FREED,
        """
        waiting = pickle.dumps(ip.share(np.arange(3)))
        clock = time.monotonic
        time.monotonic = lambda: clock() + 10**8
        pickle.loads(pickle.dumps(ip.share(0)))  # The sender hears of another handle.
        deadline = time.perf_counter() + 20
        while segments() == 2:
            assert time.perf_counter() < deadline
        time.sleep(0.1)
        assert pickle.loads(waiting).get().tolist() == [0, 1, 2]
        wait_for(0)
        """,
    )


@pytest.mark.parametrize(
    "value",
    [
        "value = [ip.share(1)] * 2",
        "value = [ip.share(1), deep]",
        "target = type('Target', (), {})(); value = [ip.share(1), weakref.ref(target), target]",
        "value = ValueError(); value.__cause__ = KeyError(ip.share(1))",
    ],
    ids=["met twice", "beside a deep value", "beside a weak reference", "in a cause"],
)
def test_one_load_frees_a_handle_however_often_the_value_was_pickled(value):
    python(
        FREED,
        "deep = []\nfor _ in range(5000): deep = [deep]",
        value,
        """
        message = ip.dumps(value)
        del value
        gc.collect()
        assert segments() == 1
        value = ip.loads(message)
        assert (value[0] if type(value) is list else value.__cause__.args[0]).get() == 1
        del value
        wait_for(0)
        """,
    )


def test_a_refused_dump_holds_no_memory():
    python(
        FREED,
        """
        with raises(ip.SaveError, "generator"):
            ip.dumps([ip.share(1), (one for one in ())])
        wait_for(0)
        """,
    )
