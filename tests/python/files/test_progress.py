"""Bars and progress functions. A file object that sleeps makes the work long."""

import io
import os
import pty
import subprocess
import time

import numpy as np
import pytest
from notebooks import output_of_notebook
from processes import run, script

import ironpickle as ip

SLOW = """
import io, time, numpy as np, ironpickle as ip

class Slow(io.BytesIO):
    "One of its large reads or writes takes over a second."
    name, waits = "a\\x1b[2J.ipk", True
    def wait(self, size):
        if size > 1_000_000 and self.waits:
            self.waits = time.sleep(1.1)
    def write(self, data):
        return self.wait(len(data)) or super().write(data)
    def read(self, size):
        return self.wait(size) or super().read(size)

ip.save(1, "short.ipk")
ip.save(np.ones(1_000_000), file := Slow())
"""


def has_bar(text, action):
    return f"\r{action} a\\x1b[2J.ipk:" in text and "%|" in text and "short" not in text


def test_long_work_shows_a_bar_on_a_terminal_and_changes_nothing_in_the_process(tmp_path):
    screen, terminal = pty.openpty()
    program = """
        import multiprocessing, threading
        ip.restore(Slow(file.getvalue()))
        assert threading.active_count() == 1
        multiprocessing.set_start_method("spawn")
    """
    subprocess.run(script(SLOW, program), stderr=terminal, cwd=tmp_path, check=True)
    os.close(terminal)
    text = os.read(screen, 65536).decode()
    os.close(screen)
    assert has_bar(text, "saving")
    assert has_bar(text, "loading")


def test_long_work_shows_a_bar_in_a_notebook(tmp_path):
    assert has_bar(output_of_notebook([SLOW], tmp_path, "stderr"), "saving")


def test_a_log_gets_a_bar_only_if_it_asks_for_one():
    errors = run(script(SLOW, "ip.save(1, 'asked.ipk', progress=True)")).stderr.decode()
    assert "saving asked.ipk: 100%" in errors
    assert errors.count("saving") == errors.count("asked.ipk")


def test_a_function_hears_of_the_end_of_each_kind_of_work(tmp_path):
    path, state, heard = tmp_path / "a.ipk", {"w": np.ones(3)}, []
    for work in (
        lambda **options: ip.save(state, path, **options),
        lambda **options: ip.save_parameters(state, tmp_path / "b", separate=True, **options),
        lambda **options: ip.restore(path, **options),
        lambda **options: ip.read_parameters(tmp_path / "b", **options),
        lambda **options: ip.load_parameters(state, path, **options),
        lambda **options: ip.open(path).verify(**options),
        lambda **options: ip.open(path).digest(**options),
    ):
        heard.clear()
        work(progress=heard.append)
        assert (heard[0], heard[-1], heard.count(1)) == (0, 1, 1)
        with pytest.raises(TypeError, match="progress is None, True"):
            work(progress="yes")


@pytest.mark.parametrize("key", [(), ("weights",)], ids=["the whole", "one entry"])
def test_a_function_sees_the_work_advance_and_can_stop_it(key):
    class Slow(io.BytesIO):
        def read(self, size):
            time.sleep(0.11 if size > 1_000_000 else 0)
            return super().read(size)

    def stop_at_the_third(done):
        heard.append(done)
        if len(heard) == 3:
            raise ValueError("the caller's own, and no damage")

    ip.save({"weights": np.ones(2_000_000), "step": 3}, file := io.BytesIO())
    heard = []
    with pytest.raises(ValueError, match="own"):
        ip.restore(Slow(file.getvalue()), *key, progress=stop_at_the_third)
    assert 0 == heard[0] < heard[1] < heard[2] < 1
