"""When memory runs out, a call raises MemoryError, and works once there is memory again."""

import pytest
from processes import python

# Each attempt runs in a fork, with a little more address space than the one before.
SWEEP = """
import resource, traceback
# An import that runs out of memory can raise SystemError.
from ironpickle import Encoder, load_plugin, restore, save, share
def attempt(room, call, is_right):
    size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + room, -1))
    try:
        result, has_failed = call(), False
    except MemoryError:
        has_failed = True
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    assert is_right(call() if has_failed else result)
    return has_failed

def sweep(call, is_right):
    outcomes = {}
    for room in (0, 1 << 16, 1 << 18, *range(1 << 20, 40 << 20, 5 << 20), 1 << 30):
        if (child := os.fork()) == 0:
            try:
                os._exit(10 + attempt(room, call, is_right))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        outcomes[room] = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert set(outcomes.values()) == {10, 11}, outcomes

value = {"weight": np.arange(3 << 20, dtype="f4"), "text": "x" * (1 << 20)}
def is_value(copy):
    return np.array_equal(copy["weight"], value["weight"]) and copy["text"] == value["text"]
def is_file(_):
    return list(ip.open("new.ipk").tensors) == ["weight"] and is_value(ip.restore("new.ipk"))
message = ip.dumps(value)  # Its threads leave their stacks behind, so later ones can start.
"""


@pytest.mark.parametrize(
    "call",
    [
        "sweep(lambda: ip.dumps(value), lambda data: is_value(ip.loads(data)))",
        "sweep(lambda: ip.loads(message), is_value)",
        "sweep(lambda: ip.save(value, 'new.ipk'), is_file)",
        "ip.save(value, 'old.ipk'); sweep(lambda: ip.restore('old.ipk'), is_value)",
        "sweep(lambda: ip.share(value), lambda handle: is_value(handle.get()))",
        "encoder = ip.Encoder()\n"
        "sweep(lambda: encoder.dumps(value), lambda data: is_value(ip.Decoder().loads(data)))",
        "sweep(lambda: ip.load_plugin('libbounds.so'), lambda it: it.Load().size() == 0)",
        "load = ip.load_plugin('libbounds.so').Load(); load.fill(4000, -1)\n"
        "sweep(lambda: ip.dumps(load), lambda data: ip.loads(data).size() == 4000)",
    ],
    ids=["dumps", "loads", "save", "restore", "share", "Encoder", "load_plugin", "a C++ graph"],
)
def test_each_call_raises_memory_error_and_its_retry_works(call, bounds_file):
    # With these, malloc has no spare address space when the limit is set.
    frugal = {"MALLOC_MMAP_THRESHOLD_": 1 << 16, "MALLOC_ARENA_MAX": 1}
    python(SWEEP, call, files=[bounds_file], env=frugal)


def test_a_helper_thread_that_starts_without_memory_does_not_end_the_process():
    """It gets the stack of an earlier one, and then has no heap to throw its first error from."""
    python("""
        import resource
        from ironpickle import save
        weight = np.ones(5 << 20)
        ip.dumps(weight)
        pages = int(open("/proc/self/statm").read().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize(), -1))
        try:
            ip.save(weight, "model.ipk")
        except MemoryError:
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            ip.save(weight, "model.ipk")
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert ip.restore("model.ipk").sum() == 5 << 20
        """)


def test_a_save_that_has_no_memory_for_the_names_does_not_go_on_without_them():
    python("""
        class Key(str):
            def __format__(self, spec):
                raise MemoryError
        with raises(MemoryError):
            ip.save({Key("weight"): np.ones(2)}, "model.ipk")
        assert not os.path.exists("model.ipk")
        """)


def test_a_cause_is_not_replaced_by_a_stand_in_for_lack_of_memory():
    python("""
        class Large:
            def __reduce__(self):
                raise MemoryError
        error = ValueError()
        error.__cause__ = KeyError(Large())
        with raises(MemoryError):
            ip.dumps(error)
        """)
