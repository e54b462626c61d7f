"""Ctrl-C stops a call soon, and the same call then works."""

import pytest
from processes import python

# Each attempt runs in a fork, and is interrupted at the first run of another line.
AT_EACH_LINE = """
import itertools, traceback, ironpickle._rebuild
def attempt(number, call, is_right, folders):
    lines = set()
    def trace(frame, event, _):
        if not any(f"ironpickle/{one}" in frame.f_code.co_filename for one in folders):
            return None
        if event == "line":
            lines.add((frame.f_code, frame.f_lineno))
            if len(lines) == number:
                raise KeyboardInterrupt
        return trace
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        assert is_right(call())
        return True
    assert len(lines) < number, "the interrupt was swallowed"
    return False

def at_each_line(call, is_right, *folders):
    for number in itertools.count(1):
        if (child := os.fork()) == 0:
            try:
                os._exit(10 + attempt(number, call, is_right, folders))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != 11:
            assert status == 10 and number > 10, number
            return
"""


def test_a_plugin_has_all_its_classes_wherever_its_first_load_was_interrupted(bounds_file):
    python(
        AT_EACH_LINE,
        """
        def is_whole(plugin):
            names = {"Attempts", "Box", "Größe", "Link", "Load", "Page"}
            return names <= vars(plugin).keys() and type(copy.copy(plugin.Load())) is plugin.Load
        at_each_line(lambda: ip.load_plugin("libbounds.so"), is_whole, "_objects/classes.py")
        """,
        files=[bounds_file],
    )


def test_a_carried_module_loads_wherever_its_first_load_was_interrupted(shapes_file):
    message = python(
        "import shapes; ip.register_pickle_by_value(shapes); send(ip.dumps(shapes.Square(3)))",
        files=[shapes_file],
    )
    python(
        AT_EACH_LINE,
        """
        def travels_on(square):
            return square.side == 3 and len(ip.dumps(square)) > len(data) / 2
        from ironpickle._carried import extensions
        list(extensions.loaded_modules())  # That search has thousands of steps, and is kept.
        at_each_line(lambda: ip.loads(data), travels_on, "_carried/")
        """,
        data=message,
    )


def test_ctrl_c_stops_the_writing_of_a_large_graph(bounds_file):
    python(
        """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        load = ip.load_plugin("libbounds.so").Load()
        load.fill(40_000, 20_000)
        with raises(KeyboardInterrupt):
            ip.dumps(load)
        assert 20_000 <= load.saved() < 22_000
        load.fill(40_000, -1)
        assert ip.loads(ip.dumps(load)).size() == 40_000
        """,
        files=[bounds_file],
    )


def test_the_programs_own_handler_runs_once_and_not_while_the_graph_is_read(bounds_file):
    python(
        """
        import signal
        load, seen = ip.load_plugin("libbounds.so").Load(), []
        signal.signal(signal.SIGINT, lambda *_: seen.append(load.saved()))
        load.fill(5000, 10)
        assert ip.loads(ip.dumps(load)).size() == 5000
        assert seen == [5000]
        """,
        files=[bounds_file],
    )


@pytest.mark.parametrize("call", ["ip.dumps(zeros)", "ip.dumps(zeros[::2])", "ip.share(zeros)"])
def test_ctrl_c_stops_the_copying_of_a_large_tensor(call):
    """The zeros take no memory, so the pages that were touched tell how far the copy came."""
    python(f"""
        import ctypes, signal, struct, time
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        signal.signal(signal.SIGINT, signal.default_int_handler)
        zeros = np.zeros(1 << 20, "u1")
        {call}  # Or the signal would come while it imports.
        zeros, libc, timer = np.zeros(3 << 30, "u1"), ctypes.CDLL(None), ctypes.c_void_p()
        event = struct.pack("8xi52x", signal.SIGINT)
        assert libc.timer_create(time.CLOCK_PROCESS_CPUTIME_ID, event, ctypes.byref(timer)) == 0
        assert libc.timer_settime(timer, 0, struct.pack("4q", 0, 0, 0, 30_000_000), None) == 0
        try:
            {call}
        except KeyboardInterrupt:
            files = list(os.scandir("/proc/self/fd"))
            shared = max(os.stat(one).st_blocks * 512 for one in files if os.path.exists(one))
            peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
            touched = int(peak) * 1024 + shared
        assert touched < 1 << 30, touched
        """)
