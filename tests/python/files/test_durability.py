"""Whatever happens during a save, the old file or the new one is there, whole."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from processes import output_of, python, script

import ironpickle as ip


def test_a_hundred_kills_each_leave_a_whole_file(tmp_path):
    path = tmp_path / "model.ipk"
    ip.save(np.full(1 << 20, -1), path)
    saver = script(f"""
        ip.save(np.full(1 << 20, -1), {str(path)!r})  # Or each child would first import.
        for line in iter(open(int(sys.argv[1])).readline, ""):
            if (child := os.fork()) == 0:
                print(os.getpid(), flush=True)
                for number in range(10**6):
                    ip.save(np.full(1 << 20, number), {str(path)!r})
            os.waitpid(child, 0)
            print("ended", flush=True)
        """)
    orders, order = os.pipe()
    chance, versions = random.Random(5), set()
    with (
        subprocess.Popen(
            [*saver, str(orders)],
            pass_fds=[orders],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        ) as parent,
        os.fdopen(order, "wb", 0) as pipe,
    ):
        for _ in range(100):
            pipe.write(b"\n")
            child = int(parent.stdout.readline())
            time.sleep(chance.uniform(0, 0.1))
            os.kill(child, signal.SIGKILL)
            assert parent.stdout.readline() == b"ended\n"
            # Only a kill between two system calls leaves a second name, which the next save takes.
            files = list(tmp_path.iterdir())
            assert len(files) <= 2
            for values in map(ip.restore, files):
                assert (values == values[0]).all()
                versions.add(values[0])
    os.close(orders)
    ip.save(1, path)
    assert list(tmp_path.iterdir()) == [path]
    assert len(versions) > 1


@pytest.mark.parametrize("hide_proc", [False, True], ids=["nameless", "hidden name"])
def test_a_full_disk_leaves_the_old_file_and_no_litter(hide_proc):
    mounts = "mkdir disk && mount -t tmpfs -o size=1m none disk"
    mounts += " && mount -t tmpfs none /proc" * hide_proc
    program = script("""
        import errno
        ip.save("older", "disk/model.ipk")
        ip.save("old", "disk/model.ipk")
        for path in ("disk/model.ipk", "disk/new/folder/model.ipk"):
            with raises(ip.SaveError, "No space left", "unchanged"):
                ip.save(np.ones(1 << 20), path)
        assert os.listdir("disk") == ["model.ipk"] and ip.restore("disk/model.ipk") == "old"
        """)
    # Without /proc, the dynamic loader must be told where conda's Python has its libraries.
    origin = {"LD_ORIGIN_PATH": Path(sys.executable).resolve().parent}
    output_of(["unshare", "-rm", "sh", "-c", f'{mounts} && exec "$@"', "sh", *program], env=origin)


def test_a_refusal_changes_nothing(tmp_path):
    path = tmp_path / "model.ipk"
    ip.save("old", path)
    with pytest.raises(ip.SaveError, match="generator"):
        ip.save([(x for x in ())], path)
    with pytest.raises(FileExistsError, match="overwrite"):
        ip.save("new", path, overwrite=False)
    with pytest.raises(FileNotFoundError, match="keygen"):
        ip.save("new", tmp_path / "a/b.ipk", sign=tmp_path / "no key")
    os.mkfifo(tmp_path / "pipe")
    for place in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(ip.SaveError, match="regular file"):
            ip.save("new", place)
    assert sorted(one.name for one in tmp_path.iterdir()) == ["model.ipk", "pipe"]
    assert ip.restore(path) == "old"


def test_a_replaced_file_keeps_its_mode_and_a_link_stays_one(tmp_path):
    path, link = tmp_path / "model.ipk", tmp_path / "latest"
    link.symlink_to(path.name)
    ip.save("old", link)
    path.chmod(0o640)
    ip.save("new", link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, ip.restore(path)) == (
        True,
        0o640,
        "new",
    )


def test_a_file_is_whole_though_another_thread_trains_during_the_save():
    python("""
        import threading
        weight = np.zeros(1 << 22)
        def train():
            while True:
                np.add(weight, 1, out=weight)
        threading.Thread(target=train, daemon=True).start()
        for _ in range(5):
            ip.save(weight, "model.ipk")
            ip.open("model.ipk").verify()
        """)
