"""Builds what several test files need once in a run, however many xdist workers share the run."""

import fcntl
import os
import shutil


def built_once(tmp_path_factory, name, build):
    """The folder that `build(folder)` has filled. Tests must not change it.

    The first worker to ask builds it, and the others wait.
    """
    run = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run = run.parent
    folder, done = run / name, run / f"{name}.done"
    with (run / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)  # What a failed build left.
            folder.mkdir()
            build(folder)
            done.touch()
    return folder
