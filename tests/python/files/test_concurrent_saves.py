"""Processes that share a target and no lock, as on two machines. Each is held at chosen calls."""

import os
import time
from pathlib import Path

import numpy as np
import pytest
import tracer
from processes import python

import ironpickle as ip

PRELUDE = f"""
    sys.path.append({str(Path(tracer.__file__).parent)!r})
    import errno, itertools, random, shutil, signal, time
    from pathlib import Path
    from tracer import Child, disk_without_links, local_disk, network_disk

    def saver(number, separate=False, names="abc", **options):
        state = {{name: np.full(9, number) for name in names}}
        return lambda: ip.save_parameters(state, "run/last", separate=separate, **options)

    def saved():
        return {{name: int(one[0]) for name, one in ip.read_parameters("run/last").items()}}

    def held_at(child, name):
        next(call for call in child if call.name == name)
        return child

    def interleave(children, chance):
        while running := [one for one in children if one.outcome is None]:
            list(itertools.islice(chance.choice(running), chance.choice([1, 2, 5, 30])))
            yield
    """


def test_a_save_never_puts_the_half_written_file_of_another_in_place():
    python(
        PRELUDE,
        """
        saver(0)()
        first = held_at(Child(saver(1), network_disk), "pwrite")
        second = held_at(Child(saver(2), network_disk), "pwrite")
        assert first.finish() == "done"
        second.kill()
        assert saved() == dict.fromkeys("abc", 1)
        """,
    )


@pytest.mark.parametrize("disk", ["local_disk", "network_disk"])
@pytest.mark.parametrize("separate", [False, True])
def test_savers_and_a_reader_in_any_order_all_succeed_and_see_no_mix(disk, separate):
    python(
        PRELUDE,
        f"disk, separate = {disk}, {separate}",
        """
        def read():
            assert len(set(saved().values())) == 1, saved()

        for seed in range(12):
            shutil.rmtree("run", ignore_errors=True)
            children = [Child(saver(number, separate), disk) for number in (1, 2, 3)]
            if seed % 3:
                saver(0, separate)()
                children.append(Child(read))
            for _ in interleave(children, random.Random(seed)):
                assert not Path("run/last").exists() or read() is None
            assert {one.outcome for one in children} == {"done"}, [one.message for one in children]
            assert saved()["a"] != 0 and len(list(Path("run").rglob("*"))) == 1 + 3 * separate
        """,
    )


def test_a_read_of_a_folder_that_a_save_overtakes_gives_one_version():
    python(
        PRELUDE,
        """
        def read():
            assert len(set(saved().values())) == 1

        saver(0, True)()
        for number, calls in enumerate(range(len(list(Child(read)))), 1):
            reader = Child(read)
            list(itertools.islice(reader, calls))
            saver(number, True)()
            assert reader.finish() == "done", reader.message
        assert number > 9
        """,
    )


def test_ranks_that_save_their_own_parameters_into_one_new_folder_keep_them_all():
    python(
        PRELUDE,
        """
        for seed in range(8):
            shutil.rmtree("run", ignore_errors=True)
            ranks = [Child(saver(1, True, names), network_disk) for names in ("ab", "cd", "ef")]
            list(interleave(ranks, random.Random(seed)))
            assert {one.outcome for one in ranks} == {"done"}, [one.message for one in ranks]
            assert saved() == dict.fromkeys("abcdef", 1)
        """,
    )


@pytest.mark.parametrize("separate", [False, True])
def test_of_two_saves_that_may_not_overwrite_the_later_is_refused(separate):
    python(
        PRELUDE,
        f"""
        for disk in local_disk, network_disk, disk_without_links:
            shutil.rmtree("run", ignore_errors=True)
            late = held_at(Child(saver(1, {separate}, overwrite=False), disk), "pwrite")
            saver(2, {separate})()
            assert late.finish() == "refused" and "overwrite" in late.message
            assert saved() == dict.fromkeys("abc", 2)
        """,
    )


def test_a_hundred_kills_each_leave_all_the_old_parameters_or_all_the_new():
    python(
        PRELUDE,
        """
        names = [f"w{i}" for i in range(6)]
        saver(0, True, names)()
        chance, versions = random.Random(7), set()
        for trial in range(1, 101):
            trainer = Child(saver(trial, True, names))
            # Most calls write the files, so every other kill comes while they are put in place.
            if trial % 2:
                for _ in names:
                    held_at(trainer, "linkat")
                held_at(trainer, "rename")
            calls = chance.randrange(25 if trial % 2 else 100)
            list(itertools.islice(trainer, calls))
            trainer.kill()
            assert trainer.outcome == "killed"
            model = {name: np.full(9, -1) for name in names}
            ip.load_parameters(model, "run/last")
            [version] = {int(value) for one in model.values() for value in one}
            versions.add(version)
        assert 20 < len(versions) < 80, versions
        saver(0, True, names)()
        assert len(os.listdir("run/last")) == len(names)
        """,
    )


def test_a_file_saved_alone_is_not_undone_by_a_killed_save_of_its_folder():
    python(
        PRELUDE,
        """
        saver(0, True)()
        held_at(held_at(Child(saver(1, True)), "rename"), "rename").kill()
        ip.save({"b": np.full(9, 2)}, "run/last/b.ipk")
        assert saved() == {"a": 1, "b": 2, "c": 1}
        """,
    )


@pytest.mark.parametrize("separate", [False, True])
def test_a_save_whose_draft_was_taken_for_abandoned_fails_and_changes_nothing(separate):
    python(
        PRELUDE,
        f"""
        saver(0, {separate})()
        stalled = held_at(Child(saver(1, {separate}), network_disk), "fsync")
        if {separate}:
            held_at(held_at(stalled, "fsync"), "close")
        for draft in Path("run").rglob(".ironpickle-*"):
            os.utime(draft, (0, 0))
        saver(2, {separate})()
        assert stalled.finish() == "refused" and saved() == dict.fromkeys("abc", 2)
        assert not list(Path("run").rglob(".ironpickle-*"))
        """,
    )


def test_the_draft_of_another_machine_is_removed_only_after_an_hour_with_no_write(tmp_path):
    ages = {".ironpickle-1-99999999-1.tmp": 3000, ".ironpickle-1-9-2.tmp": 4000, ".mine.tmp": 4000}
    for name, age in ages.items():
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time.time() - age,) * 2)
    for _ in range(2):
        ip.save(np.ones(1), tmp_path / "a.ipk")
    left = {one.name for one in tmp_path.iterdir()}
    assert left == {".ironpickle-1-99999999-1.tmp", ".mine.tmp", "a.ipk"}
