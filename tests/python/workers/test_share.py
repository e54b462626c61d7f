"""`share`."""

import os
import pickle
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from processes import python, script

import ironpickle as ip


def segments():
    links = (os.path.realpath(one) for one in Path("/proc/self/fd").iterdir())
    return sum("memfd:ironpickle-" in link for link in links)


def test_workers_map_one_copy_and_their_writes_stay_their_own():
    python("""
        import multiprocessing
        ip.install()
        class Model:
            weight = None
        def work(handle):
            import psutil
            me = psutil.Process().memory_info
            before = me().rss - me().shared
            model = handle.get()
            total, model.weight[0] = model.weight.sum(), 5
            return total, model.view[0], me().rss - me().shared - before < 8 << 20
        model = Model()
        model.weight = np.ones(8 << 20)
        model.view = model.weight[:2]
        with ip.share(model) as handle, multiprocessing.get_context("spawn").Pool(2) as pool:
            assert len(pickle.dumps(handle)) < 300
            assert pool.map(work, [handle] * 4, 1) == [(8 << 20, 5, True)] * 4
            assert handle.get().weight[0] == 1
        """)


def test_a_dropped_handle_lasts_until_it_has_arrived_and_no_longer():
    before = segments()
    message = pickle.dumps(ip.share(np.arange(3)))
    assert segments() == before + 1
    python("assert pickle.loads(data).get().tolist() == [0, 1, 2]", data=message)
    deadline = time.monotonic() + 60
    while segments() != before:
        assert time.monotonic() < deadline
    with pytest.raises(ip.LoadError, match="keep its handle"):
        pickle.loads(message).get()


def test_closing_frees_what_a_killed_receiver_never_took():
    before = segments()
    with ip.share(np.ones(3)) as handle:
        pickle.dumps(handle)
        array = handle.get()
    assert (segments(), array.sum()) == (before, 3)
    with pytest.raises(ip.LoadError, match="closed"):
        handle.get()


def test_a_killed_sender_leaves_nothing_and_what_has_arrived_stays():
    names = set(Path("/dev/shm").glob("*ironpickle*"))
    sender = script("""
        import signal
        handle = ip.share(np.arange(3))
        pickle.dump(pickle.dumps(handle), sys.stdout.buffer)
        sys.stdout.flush()
        signal.pause()
        """)
    with subprocess.Popen(sender, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        message = pickle.load(process.stdout)
        arrived = pickle.loads(message)
        process.send_signal(signal.SIGKILL)
    assert arrived.get().tolist() == [0, 1, 2]
    assert os.fstat(arrived._memory.descriptor).st_nlink == 0
    assert set(Path("/dev/shm").glob("*ironpickle*")) == names
    with pytest.raises(ip.LoadError, match="must be running"):
        pickle.loads(message).get()


def test_nobody_can_change_it_and_another_user_cannot_read_it():
    with ip.share(np.ones(3)) as handle:
        path = f"/proc/{os.getpid()}/fd/{handle._memory.descriptor}"
        with pytest.raises(PermissionError), Path(path).open("r+b", buffering=0) as file:
            file.write(b"x")
        # Only root can become another user. A new user namespace is as much of a stranger.
        stranger = {"user": 65534} if os.getuid() == 0 else {}
        command = [*([] if stranger else ["unshare", "-U"]), "cat", path]
        assert b"denied" in subprocess.run(command, capture_output=True, cwd="/", **stranger).stderr


def test_too_little_memory_is_an_error():
    python("""
        import psutil, resource
        size = 2 * (psutil.virtual_memory().total + psutil.swap_memory().total)
        with raises(ip.SaveError, "shared memory", "Free some memory"):
            ip.share(np.memmap("sparse", "u1", "w+", shape=size).view(np.ndarray))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        with raises(ip.SaveError, "shared memory"):
            ip.share(np.ones(1 << 20))
        """)


def test_it_works_while_another_thread_forks():
    python("""
        import fcntl, glob, threading, time
        def has_unsealed_memory():
            for path in glob.glob("/proc/self/fd/*"):
                if "memfd:ironpickle" in os.path.realpath(path):
                    return fcntl.fcntl(int(os.path.basename(path)), 1034) == 0  # F_GET_SEALS
            return False
        forks_while_writing = 0
        def fork():
            global forks_while_writing
            while True:
                if (child := os.fork()) == 0:
                    was_writing = has_unsealed_memory()
                    time.sleep(0.05 * was_writing)  # It outlives the attempt to seal.
                    os._exit(was_writing)
                forks_while_writing += os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
        threading.Thread(target=fork, daemon=True).start()
        deadline = time.monotonic() + 120
        while forks_while_writing < 5:
            assert ip.share(np.ones(4 << 20)).get()[-1] == 1
            assert time.monotonic() < deadline, "no fork came while the memory was being written"
        """)
