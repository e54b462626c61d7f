"""Saves in the background. A progress function that waits holds a save back."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import Future, wait
from pathlib import Path

import numpy as np
import pytest
from processes import output_of, python, run, script
from toolchain import ROOT

import ironpickle as ip
from ironpickle._files import background


class Gate(io.BytesIO):
    """A file whose writes wait until it is opened."""

    def __init__(self):
        super().__init__()
        self.opened = threading.Event()

    def write(self, data):
        assert self.opened.wait(60)
        return super().write(data)


@pytest.fixture
def held(tmp_path):
    """A path, and an event. A save to that path cannot finish before it is set."""
    path, release = tmp_path / "a.ipk", threading.Event()
    first = ip.save("first", path, background=True, progress=lambda done: release.wait(60))
    yield path, release
    release.set()
    first.result()


def test_later_changes_do_not_reach_the_file(held):
    path, release = held
    weight, data = np.arange(3_000_000.0), bytearray(b"a")
    state = {"w": weight, "tied": weight[5:], "log": [1], "data": data}
    future = ip.save(state, path, background=True)
    weight[:], data[:] = -1, b"b"
    state["log"].append(2)
    assert isinstance(future, Future)
    assert not future.done()
    assert not future.cancel()
    release.set()
    assert future.result() is None
    python(
        """
        state = ip.restore("a.ipk")
        assert (state["w"] == np.arange(3_000_000.0)).all()
        assert np.shares_memory(state["w"], state["tied"])
        assert (state["log"], state["data"]) == ([1], b"a")
        """,
        files=[path],
    )


def test_snapshots_that_take_turns_in_one_memory_each_have_their_own_values(tmp_path):
    for number, size in enumerate([6_000_001, 5_000_003, 9_000_000, 9_000_000]):
        state = [np.full(size, number, "u1")[1:], np.full(77, number, "u1")]
        futures = [ip.save(state, tmp_path / name, background=True) for name in "ab"]
        assert not wait(futures, 60).not_done
        for name in "ab":
            assert all(map(np.array_equal, ip.restore(tmp_path / name), state))


def test_the_file_equals_that_of_a_save_that_waits_also_when_signed(tmp_path):
    ip._native.generate_key(key := tmp_path / "key")
    value = {"f": lambda: 1, "w": np.arange(9)[::2]}
    ip.save(value, tmp_path / "a.ipk", sign=key)
    ip.save(value, tmp_path / "b.ipk", sign=key, background=True).result()
    assert (tmp_path / "a.ipk").read_bytes() == (tmp_path / "b.ipk").read_bytes()


def test_parameters_are_saved_from_a_snapshot_too(held):
    path, release = held
    model = {"w": np.ones(3, "f4")}
    future = ip.save_parameters(model, path, background=True)
    model["w"] += 1
    release.set()
    future.result()
    assert ip.read_parameters(path)["w"].tolist() == [1, 1, 1]
    with pytest.raises(ip.SaveError, match="separate"):
        ip.save_parameters(model, path.parent / "folder", separate=True, background=True)


def test_the_save_keeps_nothing_of_the_value_alive(held):
    array = np.ones(10)
    alive = weakref.ref(array)
    ip.save([array], held[0], background=True)
    del array
    assert alive() is None


def test_saves_to_one_file_finish_in_order_under_any_of_its_names(held, monkeypatch):
    path, release = held
    monkeypatch.chdir(path.parent)
    Path("link").symlink_to(".")
    order, names = [], [path, "a.ipk", "link/a.ipk", f"file://{path}"]
    for number, name in enumerate(3 * names):
        value = np.full(1_000_000 // 4**number + 1, number)
        ip.save(value, name, background=True, progress=lambda _, n=number: order.append(n))
    ip.save("other", "b.ipk", background=True).result(60)
    assert order == []
    monkeypatch.chdir("/")
    release.set()
    assert ip.restore(path)[0] == 11
    assert order == sorted(order)
    assert set(order) == set(range(12))


def test_a_save_that_waits_comes_after_those_in_the_background(held):
    path, release = held
    earlier = ip.save("earlier", path, background=True)
    threading.Timer(0.1, release.set).start()
    ip.save("later", path)
    earlier.result()
    assert ip.restore(path) == "later"


def test_a_callback_may_read_the_file_while_more_saves_wait(held):
    path, release = held
    seen = Future()
    ip.save(1, path, background=True).add_done_callback(lambda _: seen.set_result(ip.restore(path)))
    ip.save(2, path, background=True, progress=lambda _: ip.restore(path))
    release.set()
    assert seen.result(60) == 2


def test_a_save_waits_before_its_snapshot_if_earlier_ones_fill_the_memory(monkeypatch):
    monkeypatch.setattr(background, "free_memory", lambda: 3_000_000)
    gate, array = Gate(), np.ones(1_000_000, "u1")
    first = ip.save(array, gate, background=True)
    threading.Timer(0.1, gate.opened.set).start()
    second = ip.save(array, io.BytesIO(), background=True)
    assert len(gate.getvalue()) > array.nbytes
    assert not wait([first, second], 60).not_done


def test_what_cannot_be_saved_is_raised_at_once_and_a_failed_write_by_the_future(held, caplog):
    path, release = held
    with pytest.raises(ip.SaveError, match="generator"):
        ip.save((one for one in "a"), path, background=True)
    failed = ip.save(2, path, background=True, overwrite=False)
    release.set()
    with pytest.raises(FileExistsError) as raised:
        failed.result()
    assert isinstance(raised.value, ip.SaveError)
    del failed, raised
    ip.save(3, path, background=True).result()
    assert (ip.restore(path), caplog.messages) == (3, [])


FAILING = "ip.save(1, '/proc/a.ipk', background=True)"


@pytest.mark.parametrize(
    "program",
    [
        f"{FAILING}\n[one.join() for one in threading.enumerate()[1:]]\nos._exit(0)",
        f"kept = {FAILING}\nwait([kept])\nip.save(1, 'a', background=True)\nos._exit(0)",
        f"kept = {FAILING}",
        f"import atexit\natexit.register(lambda: {FAILING})",
        f"child = multiprocessing.get_context('fork').Process(target=lambda: {FAILING})\n"
        "child.start()",
        f"kept = []\nwork = lambda: kept.append({FAILING})\n"
        "multiprocessing.get_context('fork').Process(target=work).start()",
    ],
    ids=["dropped", "next save", "exit", "saved at exit", "child", "kept by a child"],
)
def test_an_error_that_nobody_asks_for_is_logged_once(program):
    start = "import multiprocessing, threading\nfrom concurrent.futures import wait"
    errors = run(script(start, program)).stderr.decode()
    assert errors.count("the background save of '/proc/a.ipk' has failed: SaveError") == 1, errors


def test_the_process_waits_at_exit_while_thread_pools_still_work(tmp_path):
    """An upload looks up its host in one."""
    python(f"""
        import threading, time
        from concurrent.futures import ThreadPoolExecutor

        def slowly(done):
            time.sleep(0.3)
            ThreadPoolExecutor().submit(int).result()
            open({str(tmp_path / "pool")!r}, "w").close()

        ip.save(1, {str(tmp_path / "a.ipk")!r}, background=True, progress=slowly)
        ip.save(2, {str(tmp_path / "a.ipk")!r}, background=True)
        sys.exit()
    """)
    assert (ip.restore(tmp_path / "a.ipk"), (tmp_path / "pool").exists()) == (2, True)


def test_a_forked_child_does_not_wait_for_its_parents_saves():
    python("""
        import threading
        warnings.simplefilter("ignore", DeprecationWarning)
        release = threading.Event()
        future = ip.save(1, "a.ipk", background=True, progress=lambda done: release.wait(60))
        if os.fork() == 0:
            ip.save(2, "a.ipk", background=True).result(20)
            sys.exit()
        assert os.wait()[1] == 0
        release.set()
    """)


def test_a_signals_handler_may_save_or_raise_at_any_line_of_a_save():
    python("""
        from ironpickle._files import background

        def interrupting(line, handle):
            lines = iter(range(line, -1, -1))
            def trace(frame, event, argument):
                if frame.f_code.co_filename != background.__file__:
                    return None
                if event == "line" and next(lines, None) == 0:
                    handled.append(line)
                    handle()
                return trace
            sys.settrace(trace)
            try:
                ip.save(1, "a.ipk", background=True)
            except KeyboardInterrupt:
                pass
            sys.settrace(None)

        def stop():
            # A trace function could raise after a `with` block and before its clean-up.
            if not background._queue.changed._is_owned():
                raise KeyboardInterrupt

        saves = [lambda late=late: ip.save(2, "a.ipk", background=late) for late in (False, True)]
        for handle in (stop, *saves):
            handled = []
            for line in range(40):
                interrupting(line, handle)
                ip.save(3, "a.ipk")
            assert 15 < len(handled) < 40
    """)


def test_a_read_of_a_folder_waits_for_a_save_in_it(held):
    path, release = held
    ip.save_parameters({"w": np.ones(1)}, path, background=True)
    threading.Timer(0.1, release.set).start()
    assert list(ip.read_parameters(path.parent)) == ["w"]


def is_writing_in(folder, process):
    with contextlib.suppress(OSError):
        opened = [str(one.readlink()) for one in Path(f"/proc/{process.pid}/fd").iterdir()]
        return any(one.startswith(f"{folder}/") for one in opened)
    return False


def killed_during_a_later_save(command, path):
    """False if the run has ended before it was caught at that."""
    with subprocess.Popen([*command, path], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if path.exists() and is_writing_in(path.parent, process):
                process.send_signal(signal.SIGSTOP)
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                is_caught = is_writing_in(path.parent, process)
                process.send_signal(signal.SIGKILL if is_caught else signal.SIGCONT)
            time.sleep(0.001)
    return process.returncode == -signal.SIGKILL


@pytest.mark.slow
def test_a_run_that_is_killed_during_a_save_resumes_without_trust_to_the_same_numbers(tmp_path):
    command = [sys.executable, ROOT / "examples/checkpoints/train.py"]
    paths = (tmp_path / str(attempt) / "last.ipk" for attempt in range(3))
    path = next(one for one in paths if killed_during_a_later_save(command, one))
    step = ip.restore(path, "run")["step"]
    assert 0 < step < 119
    assert ip.open(path).code == []
    uninterrupted = output_of([*command, "last.ipk"]).decode()
    assert output_of([*command, path]).decode() == f"resumed at step {step}\n{uninterrupted}"
