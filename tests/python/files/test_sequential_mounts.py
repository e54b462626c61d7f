"""Mounts of object stores take a file's bytes only in order, and may not rename."""

import textwrap

import pytest
from test_disk_faults import faults_at_every_call, in_memory

TOOLS = """
import errno, tracer
from pathlib import Path
from disk_model import WRITERS, Trial, everything, make_inputs, state_of
from tracer import Child, disk_without_rename, sequential_disk

def check_refusal(child, *words):
    assert child.finish() == "refused" and all(one in child.message for one in words), child.message
"""


def on_mount(program):
    in_memory(TOOLS + textwrap.dedent(program))


def test_every_writer_gives_the_same_result_as_on_a_local_disk():
    on_mount("""
        make_inputs()
        for name in WRITERS:
            trial = Trial(name, sequential_disk)
            trial.reset()
            child, _ = trial.run()
            assert child.outcome == "done", (name, child.message)
            assert (state_of(trial.target), everything()) == (trial.new, trial.new_names), name
    """)


@pytest.mark.parametrize(("code", "size"), [("EINVAL", 4_500_001), ("ESPIPE", 1), ("EPERM", 1)])
def test_a_signed_file_is_whole_where_only_a_write_at_an_offset_is_refused(code, size):
    on_mount(f"""
        def disk(call):
            if call.name == "pwrite":
                call.fail(errno.{code})

        make_inputs()
        value = [np.arange({size}), np.zeros(0), np.ones(3, "u1"), np.zeros(0)]
        ip.save(value, "local.ipk", sign="key")
        child = Child(lambda: ip.save(value, "mounted.ipk", sign="key"), disk)
        assert child.finish() == "done", child.message
        assert Path("mounted.ipk").read_bytes() == Path("local.ipk").read_bytes()
    """)


@pytest.mark.slow
def test_a_fault_at_any_system_call_leaves_the_old_target_or_the_new():
    faults_at_every_call("save over a link", "sequential_disk")


def test_without_rename_a_new_file_is_written_and_none_is_replaced():
    on_mount("""
        make_inputs()
        for name in WRITERS:
            trial = Trial(name, disk_without_rename)
            trial.reset()
            if name.startswith("separate"):
                check_refusal(Child(trial.work, trial.disk), "cannot rename a folder", "one file")
            elif trial.old is not None:
                check_refusal(Child(trial.work, trial.disk), "cannot rename", "under a new name")
            else:
                child, _ = trial.run()
                assert child.outcome == "done", (name, child.message)
                assert (state_of(trial.target), everything()) == (trial.new, trial.new_names), name
                continue
            assert (state_of(trial.target), everything()) == (trial.old, trial.old_names), name
    """)


def test_without_rename_an_error_leaves_nothing_and_what_a_kill_leaves_does_not_load():
    on_mount("""
        os.mkdir("disk")
        value = {"a": np.ones(300_000)}
        ip.save(value, "whole.ipk")
        def at_second_write():
            child = Child(lambda: ip.save(value, "disk/a.ipk"), disk_without_rename)
            writes = (call for call in child if call.name == "write")
            return child, next(writes) and next(writes)

        child, call = at_second_write()
        call.fail(errno.ENOSPC)
        check_refusal(child, "No space left", "Free some space")
        assert everything() == set()

        at_second_write()[0].kill()
        with raises(ip.CorruptError):
            ip.open("disk/a.ipk")
    """)


def test_an_upload_that_fails_on_close_is_an_error():
    on_mount("""
        ip.save(0, "a.ipk")
        child = Child(lambda: ip.save(1, "a.ipk"), sequential_disk)
        next(call for call in child if call.name == "fsync")
        next(call for call in child if call.name == "close").fail(errno.EIO)
        check_refusal(child, "Input/output error", "unchanged")
        assert ip.restore("a.ipk") == 0
    """)


def test_a_tensor_that_changes_after_its_checksum_was_written_is_an_error():
    on_mount("""
        import mmap
        weights = np.frombuffer(mmap.mmap(-1, 800))
        ip.save({"w": weights}, "a.ipk")
        child = Child(lambda: ip.save({"w": weights}, "a.ipk"), sequential_disk)
        next(call for call in child if call.name == "write")
        weights[0] = 1
        check_refusal(child, "a tensor changed", "only sequential writes", "save a copy")
        assert not ip.restore("a.ipk")["w"].any()
    """)
