"""Where carried libraries are unpacked."""

import os
import stat
import subprocess

import pytest
from processes import output_of, python
from test_native_code import digests_in
from toolchain import ZLIB


@pytest.fixture
def reader(build):
    """A command that loads a message which needs two plugins and two libraries, and the message."""
    message = output_of(
        [build.host, "send", "libderived.so", "derived.Doubler"], files=[build.first]
    )
    return [build.host, "read", *digests_in(message)], message


def test_sixteen_workers_share_an_empty_cache_while_one_is_killed(reader, tmp_path):
    command, message = reader
    (tmp_path / "message").write_bytes(message)
    for victim in range(0, 16, 4):
        cache = tmp_path / f"cache-{victim}"
        workers = []
        for _ in range(16):
            with (tmp_path / "message").open("rb") as file:
                workers.append(
                    subprocess.Popen(
                        command,
                        stdin=file,
                        stdout=subprocess.PIPE,
                        env=os.environ | {"XDG_CACHE_HOME": cache},
                    )
                )
        workers[-1 - victim].kill()
        outputs = [worker.communicate(timeout=60)[0] for worker in workers]
        del outputs[-1 - victim]
        assert outputs == [b"10"] * 15
        assert stat.S_IMODE((cache / "ironpickle").stat().st_mode) == 0o700
        assert len(list((cache / "ironpickle").iterdir())) == 4 + len(ZLIB)


def test_a_damaged_file_is_replaced(reader, tmp_path):
    output_of(*reader, env={"XDG_CACHE_HOME": tmp_path})
    files = {path: path.read_bytes() for path in (tmp_path / "ironpickle").iterdir()}
    for number, (path, whole) in enumerate(files.items()):
        path.unlink()
        path.write_bytes(whole[:5000] if number % 2 else whole[:5000] + bytes(len(whole) - 5000))
    assert output_of(*reader, env={"XDG_CACHE_HOME": tmp_path}) == b"10"
    assert {path: path.read_bytes() for path in files} == files


@pytest.mark.parametrize("options", ["ro", "noexec", "size=4k"])
def test_a_cache_that_cannot_serve_falls_back_to_memory(reader, tmp_path, options):
    command, message = reader
    mount = f'mount -t tmpfs -o {options} none "$XDG_CACHE_HOME" && exec "$@"'
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh", *command]
    assert output_of(isolated, message, env={"XDG_CACHE_HOME": tmp_path}) == b"10"


@pytest.mark.parametrize("open_folder", ["ironpickle", "."])
def test_a_cache_that_others_can_change_is_not_used(reader, tmp_path, open_folder):
    (tmp_path / "ironpickle").mkdir(mode=0o700)
    (tmp_path / open_folder).chmod(0o777)
    assert output_of(*reader, env={"XDG_CACHE_HOME": tmp_path}) == b"10"
    assert list((tmp_path / "ironpickle").iterdir()) == []


def test_the_cache_can_be_deleted_between_a_plugin_and_one_that_links_it(build):
    python(
        """
        import shutil
        ip.load_plugin("libbase.so")
        shutil.rmtree("cache")
        assert ip.load_plugin("libderived.so").Doubler().read() == 10
        """,
        files=[build.first],
    )


def test_builds_in_memory_stay_apart_after_the_descriptors_are_closed(build):
    python(
        f"""
        first = ip.load_plugin("{build.first}/libbase.so")
        os.closerange(3, 100)
        second = ip.load_plugin("{build.second}/libbase.so")
        assert (first.Adder().read(), second.Adder().read()) == (5, 1005)
        """,
        env={"XDG_CACHE_HOME": "/dev/null"},
    )
