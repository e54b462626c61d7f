"""What was read from a file is the process's own, whatever then happens to the file."""

import os
import shutil

import numpy as np
import pytest
from processes import python

import ironpickle as ip

READS = {
    "restore": "ip.restore('a.ipk', **options)['w']",
    "load": "ip.open('a.ipk', **options).load()['w']",
    "tensor": "ip.open('a.ipk', **options).tensors['w']",
    "rows": "ip.open('a.ipk', **options).tensors.rows('w', 5, None)",
    "parameters": "ip.read_parameters('a.ipk', **options)['w']",
    "pickle": "ip.restore('pickled.ipk', trust=True, **options)['w']",
}
SAVE = """
import shutil
def save(fill, plain, pickled):
    ip.save({"w": np.full(1_000_000, fill)}, plain)
    ip.save({"w": np.full(1_000_000, fill), "code": int}, pickled)
save(1.0, "a.ipk", "pickled.ipk")
def is_mapped():
    return ".ipk" in open("/proc/self/maps").read()
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ipk"


def test_tensors_keep_their_values_when_their_file_is_rewritten_and_then_cut():
    python(
        SAVE,
        f"""
        options = {{}}
        arrays = [{", ".join(READS.values())}]
        save(2.0, "b.ipk", "other.ipk")
        shutil.copyfile("b.ipk", "a.ipk"), shutil.copyfile("other.ipk", "pickled.ipk")
        assert [one.mean() for one in arrays] == [1] * len(arrays)
        os.truncate("a.ipk", 0), os.truncate("pickled.ipk", 0)
        assert [one.mean() for one in arrays] == [1] * len(arrays)
        """,
    )


def test_mmap_maps_the_file_and_a_write_to_a_tensor_stays_private():
    python(
        SAVE,
        f"""
        options = {{"mmap": True}}
        for read in {list(READS.values())}:
            assert not is_mapped()
            array = eval(read)
            assert is_mapped() and array.mean() == 1, read
            array[-1] = 7
            del array
            gc.collect()
        live = {{"w": np.zeros(1_000_000)}}
        ip.load_parameters(live, "a.ipk", mmap=True)
        assert live["w"].mean() == 1 and not is_mapped()
        """,
    )


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("change", ["rewritten", "cut"])
def test_an_open_file_that_has_changed_says_so_and_keeps_its_head(path, change, mmap):
    other = path.with_name("other.ipk")
    ip.save({"w": np.full(1 << 18, 1.0), "name": "first"}, path)
    ip.save({"w": np.full(1 << 18, 2.0), "name": "other"}, other)
    os.utime(path, (0, 0))
    archive = ip.open(path, mmap=mmap)
    shown = repr(archive)
    shutil.copyfile(other, path) if change == "rewritten" else os.truncate(path, 10)
    for read in (archive.load, archive.verify, archive.digest, lambda: archive.tensors["w"]):
        with pytest.raises(ip.CorruptError, match="rewritten or cut short since it was opened"):
            read()
    assert repr(archive) == shown


def test_a_value_without_tensors_loads_after_its_open_file_was_emptied(path):
    ip.save({"text": "x" * 100_000, "code": int}, path)
    archive = ip.open(path)
    os.truncate(path, 0)
    assert archive.load(trust=True) == {"text": "x" * 100_000, "code": int}


def test_a_file_that_is_rewritten_during_its_reads_gives_one_whole_value_or_an_error():
    python("""
        import threading
        from ironpickle import _native
        _native.generate_key("key")
        versions = []
        for fill in (1, 2):
            ip.save({"w": np.full(3 << 20, fill, "f4"), "fill": fill}, "a.ipk")
            versions.append(open("a.ipk", "rb").read())
        done = threading.Event()
        def rewrite():
            while not done.wait(0.02):
                versions.reverse()
                with open("a.ipk", "wb") as file:
                    file.write(versions[0])
        def signed():
            _native.Archive("a.ipk").copy_to("b.ipk", _native.SaveOptions("key", True), None)
            return ip.restore("b.ipk")
        writer = threading.Thread(target=rewrite)
        writer.start()
        try:
            for read in [lambda: ip.restore("a.ipk")] * 40 + [signed] * 5:
                try:
                    value = read()
                except ip.CorruptError:
                    continue
                assert (value["w"] == value["fill"]).all()
        finally:
            done.set()
            writer.join()
        assert signed()["w"][-1] in (1, 2)
        """)


@pytest.mark.parametrize("options", [{}, {"mmap": True}], ids=["copied", "mmap"])
def test_small_files_take_no_mapping_or_descriptor_each(options):
    python(f"""
        ip.save({{"x": np.ones(4)}}, "small.ipk")
        def used():
            return len(open("/proc/self/maps").readlines()) + len(os.listdir("/proc/self/fd"))
        before = used()
        kept = [ip.restore("small.ipk", **{options}) for _ in range(2000)]
        assert used() - before < 100 and sum(one["x"].sum() for one in kept) == 8000
        """)


def test_a_file_larger_than_the_memory_limit_is_opened_verified_signed_and_read_in_part(path):
    ip.save({"large": np.zeros(200 << 20, "u1"), "small": np.ones(3)}, path)
    python(f"""
        import psutil, resource
        from ironpickle import Archive, _native, read_parameters
        _native.generate_key("key")
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Threads reserve addresses.
        me = psutil.Process()
        limit = me.memory_info().vms + (100 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))

        before = me.io_counters().read_chars
        archive = ip.open({str(path)!r})
        assert archive.tensors["small"].sum() == 3
        assert list(ip.read_parameters({str(path)!r}, only=["small"])) == ["small"]
        assert me.io_counters().read_chars - before < 1 << 20

        archive._handle.file.copy_to("signed.ipk", _native.SaveOptions("key", True), None)
        ip.open("signed.ipk").verify()
        with raises(MemoryError, "mmap"):
            archive.load()
        """)


def test_parameters_that_are_views_of_one_storage_take_its_memory_once(path):
    matrix = np.arange(300_000.0).reshape(-1, 3)
    views = {"whole": matrix, "column": matrix[:, 1], "late": matrix[90_000:], "none": matrix[:0]}
    ip.save(views | {"alone": np.ones(3, "u1"), "after": np.arange(5)}, path)
    read = ip.read_parameters(path)
    assert all(np.array_equal(read[name], view) for name, view in views.items())
    assert (read["alone"].sum(), read["after"].sum()) == (3, 10)
    assert np.shares_memory(read["whole"], read["column"])
    assert np.array_equal(ip.read_parameters(path, only=["late"])["late"], views["late"])
