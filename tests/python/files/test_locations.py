"""File objects, and the fsspec URLs that need no server. test_object_store.py has S3."""

import gzip
import io
import os
import sys
import threading
import traceback
import zipfile

import fsspec
import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from processes import output_of, python

import ironpickle as ip

STATE = {
    "small": np.arange(5, dtype="u1"),
    "empty": np.zeros(0),
    "large": np.arange(1_300_001.0).reshape(-1, 1),
    "last": np.arange(300_000, dtype="f4"),
}


def is_state(loaded):
    return loaded.keys() == STATE.keys() and all(np.array_equal(loaded[k], STATE[k]) for k in STATE)


class Counting(io.BytesIO):
    """It notes the size of each read."""

    def __init__(self, value):
        super().__init__()
        ip.save(value, self)
        self.seek(0)
        self.reads = []

    def read(self, size):
        self.reads.append(len(data := super().read(size)))
        return data


@pytest.fixture
def store():
    class Store(MemoryFileSystem):
        protocol, store, pseudo_dirs, cachable = "flaky", {}, [""], False
        room = sys.maxsize

        @classmethod
        def _strip_protocol(cls, path):
            return "/" + path.removeprefix("flaky://").lstrip("/")

        def _open(self, path, mode="rb", **options):
            file = super()._open(path, mode, **options)

            def write(data):
                if file.tell() + len(data) > self.room:
                    raise ConnectionResetError(f"lost {path}")
                return io.BytesIO.write(file, data)

            file.write = write
            return file

    fsspec.register_implementation("flaky", Store, clobber=True)
    return Store


def test_a_file_object_gets_the_bytes_of_a_file_and_each_function_reads_them(tmp_path):
    ip._native.generate_key(key := tmp_path / "key")
    for save in (ip.save, ip.save_parameters):
        save(STATE, tmp_path / "a.ipk", sign=key)
        save(STATE, buffer := io.BytesIO(), sign=key)
        data = buffer.getvalue()
        assert data == (tmp_path / "a.ipk").read_bytes()
        blank = {name: np.zeros_like(one) for name, one in STATE.items()}
        with ip.open(io.BytesIO(data)) as archive:
            archive.verify()
            assert archive.digest() == ip.open(tmp_path / "a.ipk").digest()
            assert is_state(archive.load(trust=archive.signer))
        assert is_state(ip.read_parameters(io.BytesIO(data)))
        assert is_state(ip.load_parameters(blank, io.BytesIO(data)))


def test_archives_follow_each_other_and_other_data_in_one_file(tmp_path):
    with gzip.open(tmp_path / "a.gz", "wb", compresslevel=1) as file:
        file.write(b"start")
        ip.save(STATE, file)
        ip.save("second", file)
        file.write(b"end")
    with gzip.open(tmp_path / "a.gz") as file:
        assert file.read(5) == b"start"
        assert is_state(ip.restore(file))
        assert (ip.restore(file), file.read()) == ("second", b"end")


def test_archives_cross_a_pipe_to_a_fresh_process():
    data = python("""
        ip.save({"f": lambda: 7, "w": np.arange(2_000_000)}, sys.stdout.buffer)
        ip.save("second", sys.stdout.buffer)
    """)
    python(
        """
        import threading
        out, into = os.pipe()
        threading.Thread(target=open(into, "wb").write, args=[data + bytes(9000)]).start()
        with open(out, "rb", buffering=0) as pipe:
            first = ip.restore(pipe, trust=True)
            assert first["f"]() == 7 and first["w"][-1] == 1_999_999
            assert ip.restore(pipe) == "second" and pipe.read(2) == bytes(2)
        """,
        data=data,
    )


def test_a_raw_file_that_takes_a_part_of_each_write_gets_all():
    class Slow(io.RawIOBase):
        data = b""

        def write(self, data):
            self.data += data[:50]
            return len(data[:50])

    ip.save(np.arange(100), file := Slow())
    assert ip.restore(io.BytesIO(file.data)).tolist() == list(range(100))


def test_only_the_ranges_that_are_needed_are_read_and_in_few_requests():
    def read_by(use):
        use(file := Counting(STATE))
        return file.reads

    slack = 2 * 65536 + 3000
    assert sum(read_by(lambda it: ip.open(it).tensors["last"])) < STATE["last"].nbytes + 3000
    assert sum(read_by(lambda it: ip.open(it).tensors.rows("large", 9000, 9010))) < slack
    assert sum(read_by(lambda it: ip.restore(it, "small"))) < 3000
    assert sum(read_by(lambda it: ip.read_parameters(it, only=["small"]))) < 3000
    small = {"small": np.zeros(5, "u1")}
    assert sum(read_by(lambda it: ip.load_parameters(small, it, strict=False))) < 3000
    assert len(read_by(ip.restore)) < 9
    many = Counting({str(number): np.ones(number) for number in range(500)})
    assert len(ip.read_parameters(many)) == 500
    assert len(many.reads) < 6


def test_threads_share_an_archive_in_a_file_object():
    archive, results = ip.open(Counting(STATE)), []
    threads = [threading.Thread(target=lambda: results.append(archive.load())) for _ in range(4)]
    [one.start() for one in threads]
    [one.join() for one in threads]
    assert [is_state(one) for one in results] == [True] * 4


def test_damage_and_cuts_are_found_in_a_file_object():
    data = Counting(STATE).getvalue()
    for cut in (0, 3, 31, 200, len(data) - 1):
        with pytest.raises(ip.CorruptError):
            ip.restore(io.BytesIO(data[:cut]))
    with pytest.raises(ip.CorruptError, match="'last'"):
        ip.restore(io.BytesIO(data[:-1] + b"\1"))
    archive = ip.open(file := io.BytesIO(data))
    file.truncate(len(data) - 1)
    with pytest.raises(ip.CorruptError, match="cut short since it was opened"):
        archive.tensors["last"]


def test_a_misused_file_object_gets_its_remedy(tmp_path):
    ip.save(1, written := io.BytesIO())
    with pytest.raises(ip.CorruptError, match=r"seek\(0\)"):
        ip.restore(written)
    with pytest.raises(TypeError, match="BytesIO"):
        ip.restore(written.getvalue())
    with pytest.raises(TypeError, match="'wb'"):
        ip.save(1, io.StringIO())
    with pytest.raises(ValueError, match="mmap needs a local path"):
        ip.restore(written, mmap=True)
    with pytest.raises(ValueError, match="storage_options are for a URL"):
        ip.save(1, tmp_path / "a.ipk", storage_options={"key": "k"})
    ip.save(STATE, tmp_path / "a.ipk")
    with (tmp_path / "a.ipk").open("rb") as file:
        with pytest.raises(ip.SaveError, match="open for writing"):
            ip.save(1, file)
        archive = ip.open(file)
    with pytest.raises(ip.LoadError, match="keep it open"):
        archive.tensors["last"]
    out, into = os.pipe2(os.O_NONBLOCK)
    with io.FileIO(out) as reading, io.FileIO(into, "w") as writing:
        with pytest.raises(ip.LoadError, match="not ready"):
            ip.restore(reading)
        with pytest.raises(ip.SaveError, match="not ready"):
            ip.save(STATE, writing)


def test_urls_of_memory_of_local_files_and_of_chains_are_read(tmp_path):
    for url in (f"memory://{tmp_path}/[1]/a*.ipk", f"file://{tmp_path}/new/a.ipk"):
        ip.save_parameters(STATE, url)
        ip.save(STATE, url, background=True)
        assert is_state(ip.restore(url))
        assert is_state(ip.read_parameters(url))
        with pytest.raises(FileExistsError):
            ip.save(1, url, overwrite=False)
        with pytest.raises(FileNotFoundError) as raised:
            ip.restore(url + "x")
        assert isinstance(raised.value, ip.LoadError)
    assert is_state(ip.restore(f"file://{tmp_path}/new/a.ipk", mmap=True))
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as packed:
        packed.write(tmp_path / "new/a.ipk", "a.ipk")
    assert is_state(ip.restore(f"zip://a.ipk::{tmp_path}/all.zip"))
    for command, word in (("inspect", b"large"), ("verify", b"whole")):
        url = f"zip://a.ipk::{tmp_path}/all.zip"
        assert word in output_of([sys.executable, "-m", "ironpickle", command, url])
    with pytest.raises(ip.SaveError, match="cannot move a file"):
        ip.save(1, f"zip://b.ipk::{tmp_path}/all.zip", storage_options={"zip": {"mode": "a"}})


@pytest.mark.parametrize("cache", ["simplecache", "filecache"])
def test_a_cache_does_not_keep_what_a_save_has_replaced(tmp_path, cache):
    url, options = f"{cache}::memory://{tmp_path}/a.ipk", {cache: {"cache_storage": str(tmp_path)}}
    for step in range(3):
        ip.save(step, url, storage_options=options, background=True)
        assert ip.restore(url, storage_options=options) == step


def test_only_a_missing_file_of_a_server_is_taken_for_missing(store):
    def refuse(self, path, *_, **__):
        raise FileNotFoundError(path) from type(
            "Refused", (Exception,), {"status": int(path[1:])}
        )()

    store._open = refuse
    for status in (403, 404):
        with pytest.raises(ip.LoadError) as raised:
            ip.restore(f"flaky://{status}")
        assert isinstance(raised.value, FileNotFoundError) == (status == 404)


def test_a_packed_stream_that_cannot_go_back_is_read():
    ip.save([1], file := io.BytesIO())
    out, into = os.pipe()
    with io.FileIO(into, "w") as pipe:
        pipe.write(gzip.compress(file.getvalue()))
    with io.FileIO(out) as pipe:
        assert ip.restore(gzip.open(pipe)) == [1]  # noqa: SIM115


def test_a_failed_upload_leaves_the_old_object_and_nothing_else(store):
    ip.save("old", "flaky://run/a.ipk")
    store.room = 3_000_000
    with pytest.raises(ConnectionResetError, match="earlier object is whole") as raised:
        ip.save(STATE, "flaky://run/a.ipk")
    assert isinstance(raised.value, ip.SaveError)
    with pytest.raises(IsADirectoryError):
        ip.save(1, "flaky://run")
    with pytest.raises(ip.SaveError, match="separate"):
        ip.save_parameters(STATE, "flaky://run/b", separate=True)
    assert (ip.restore("flaky://run/a.ipk"), list(store.store)) == ("old", ["/run/a.ipk"])


@pytest.mark.parametrize("scheme", ["flaky", "nosuch"])
def test_an_error_shows_no_password_or_token_of_a_url(store, scheme, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store.room, secret = 0, "hunter" + "2"
    for rest in ("me:{}@host/a.ipk", "me:a/ {}@host/a.ipk", "host/a.ipk?t=a {}", "host/a.ipk?{}"):
        url = f"{scheme}://{rest.format(secret)}"
        for use in (lambda it: ip.save(1, it), ip.restore):
            with pytest.raises(ip.Error, match=f"{scheme}://host/a.ipk") as raised:
                use(url)
            assert secret not in "".join(traceback.format_exception(raised.value))
    assert list(tmp_path.iterdir()) == []


def test_without_fsspec_a_url_says_what_to_install():
    python("""
        sys.modules["fsspec"] = None
        with raises(ip.SaveError, "needs the package fsspec"):
            ip.save(1, "memory://a.ipk")
    """)
