"""What a path means, and what a file keeps when it is replaced."""

import errno
import os
import pwd
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tracer
from processes import python
from toolchain import LAYERS

import ironpickle as ip

STATE = {"w": np.ones(2)}
TRACER = f"""
    sys.path.append({str(Path(tracer.__file__).parent)!r})
    import errno
    from tracer import Child
    """


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("home", "here"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "home"


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "ironpickle", *words], capture_output=True, text=True
    )


def names_in(folder):
    return sorted(one.name for one in Path(folder).iterdir())


@pytest.mark.parametrize("form", [str, Path])
def test_a_tilde_is_the_home_folder_for_every_function(home, form):
    key = command("keygen", "~/key").stdout.strip()
    ip.save(STATE, form("~/a.ipk"), sign=form("~/key"))
    ip.save_parameters(STATE, form("~/apart"), separate=True, sign=form("~/key"))
    ip.save_parameters(STATE, form("~/b.ipk"))
    assert (names_in(home), names_in(".")) == (["a.ipk", "apart", "b.ipk", "key"], [])
    assert ip.open(form("~/a.ipk")).signer == key
    assert ip.restore(form("~/b.ipk"))["w"].tolist() == [1, 1]
    assert ip.read_parameters(form("~/apart"))["w"].tolist() == [1, 1]
    live = {"w": np.zeros(2)}
    ip.load_parameters(live, form("~/apart"))
    assert live["w"].tolist() == [1, 1]
    shutil.copy(LAYERS, home / "layers.so")
    assert ip.load_plugin(form("~/layers.so")).Linear is ip.load_plugin(LAYERS).Linear


def test_a_tilde_is_the_home_folder_for_every_command(home):
    ip.save(STATE, home / "a.ipk")
    for words in (
        "keygen ~/key",
        "sign ~/a.ipk --key=~/key --output=~/b.ipk",
        "inspect ~/b.ipk --json",
        "convert ~/b.ipk ~/b.safetensors",
        "convert ~/b.safetensors ./~/c.ipk",
    ):
        assert command(*words.split()).stderr == ""
    assert (names_in(home), names_in("./~")) == (
        ["a.ipk", "b.ipk", "b.safetensors", "key"],
        ["c.ipk"],
    )


def test_a_tilde_before_a_name_is_that_users_home_or_part_of_a_file_name(home):
    user = pwd.getpwuid(os.getuid())
    ip.save(7, home / "a.ipk")
    assert (
        ip.restore(f"~{user.pw_name}/{os.path.relpath(home, Path(user.pw_dir).resolve())}/a.ipk")
        == 7
    )
    with pytest.raises(ip.SaveError, match="home folder '~no-such-user'"):
        ip.save(1, "~no-such-user/a.ipk")
    for path in ("~draft.ipk", "run/~/a.ipk", "12:30:/a.ipk", "note:"):
        ip.save(1, path)
    assert names_in(".") == ["12:30:", "note:", "run", "~draft.ipk"]


@pytest.mark.parametrize(
    "url", ["s3://me:hunter2@bucket/a.ipk", "gs://bucket/a", "cache::s3://b/a", "file:///a"]
)
def test_a_url_where_only_a_local_path_will_do_is_refused_and_not_repeated(home, url):
    for kind, use in (
        (ip.SaveError, lambda: ip.save(1, Path(url))),
        (ip.SaveError, lambda: ip.save(1, Path(url), background=True).result()),
        (ip.SaveError, lambda: ip.save(1, "a.ipk", sign=url)),
        (ip.SaveError, lambda: ip.save_parameters(STATE, Path(url))),
        (ip.SaveError, lambda: ip.save_parameters(STATE, Path(url), separate=True)),
        (ip.LoadError, lambda: ip.restore(Path(url))),
        (ip.LoadError, lambda: ip.read_parameters(Path(url))),
        (ip.LoadError, lambda: ip.load_parameters(STATE, Path(url))),
        (ip.LoadError, lambda: ip.load_plugin(url)),
    ):
        with pytest.raises(kind, match=r"URL '[a-z3:]+://\.\.\.'.*local path"):
            use()
    result = command("keygen", url)
    assert (result.returncode, "URL" in result.stderr, "hunter2" in result.stderr) == (
        2,
        True,
        False,
    )
    assert names_in(".") == []


def test_a_file_is_not_saved_over_the_key_that_signs_it(home):
    command("keygen", "key")
    key = Path("key").read_bytes()
    with pytest.raises(ip.SaveError, match="is the key"):
        ip.save(1, "./key", sign="key")
    assert Path("key").read_bytes() == key


@pytest.mark.parametrize("separate", [False, True])
def test_a_colleagues_file_keeps_its_group_or_gives_the_new_one_no_more_than_everybody(separate):
    python(
        TRACER,
        f"separate = {separate}",
        """
        def save():
            ip.save_parameters({"w": np.ones(2)}, "p", separate=separate)

        save()
        path = "p/w.ipk" if separate else "p"
        others = {4321} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
        assert others, "this test needs root, or a user who is in a second group"
        team = max(others)
        os.chown(path, -1, team)
        os.chmod(path, 0o664)
        for is_member, expected in (True, (team, 0o664)), (False, (os.getegid(), 0o644)):
            child = Child(save)
            for call in child:  # The kernel's answer to one who does not own the old file.
                keeps_owner = call.arguments[1] & 0xFFFFFFFF == 0xFFFFFFFF
                if call.name == "fchown" and not (is_member and keeps_owner):
                    call.fail(errno.EPERM)
            assert child.outcome == "done", child.message
            assert (os.stat(path).st_gid, os.stat(path).st_mode & 0o777) == expected
        """,
    )


def test_a_replaced_file_keeps_its_access_list_and_gains_none(tmp_path):
    def access_list(reader):
        entries = [(1, 6, -1), (2, 4, reader), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
        return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *one) for one in entries)

    listed, plain = tmp_path / "listed", tmp_path / "plain"
    for path in (listed, plain):
        ip.save(0, path)
    os.setxattr(listed, "system.posix_acl_access", access_list(1234))
    os.setxattr(tmp_path, "system.posix_acl_default", access_list(4321))
    for path in (listed, plain):
        ip.save(1, path)
    assert os.getxattr(listed, "system.posix_acl_access") == access_list(1234)
    assert "system.posix_acl_access" not in os.listxattr(plain)


def test_a_folder_that_cannot_be_synced_is_an_error_only_if_its_disk_has_failed():
    python(
        TRACER,
        """
        for code, outcome in (errno.EIO, "refused"), (errno.EINTR, "done"), (errno.EINVAL, "done"):
            child = Child(lambda: ip.save(code, "a.ipk"))
            syncs = (call for call in child if call.name == "fsync")
            next(syncs)
            next(syncs).fail(code)
            assert (child.finish(), ip.restore("a.ipk")) == (outcome, code)
            assert ("power cut" in child.message) == (outcome == "refused")
        """,
    )


def test_a_signal_during_a_wait_for_a_lock_does_not_fail_a_save():
    python(
        TRACER,
        """
        from tracer import network_disk
        def interrupted(call):
            call.fail(errno.EINTR) if call.name == "flock" else network_disk(call)

        first = Child(lambda: ip.save(1, "a.ipk"), network_disk)
        next(call for call in first if call.name == "pwrite")
        second = Child(lambda: ip.save(2, "a.ipk"), interrupted)
        assert (second.finish(), first.finish(), ip.restore("a.ipk")) == ("done", "done", 1)
        """,
    )


def test_separate_files_leave_the_rest_of_their_folder_and_follow_links(tmp_path):
    folder = tmp_path / "p"
    ip.save_parameters({"a": np.zeros(1), "b": np.zeros(1)}, f"{folder}/", separate=True)
    (folder / "logs").mkdir()
    (folder / "a.ipk").rename(tmp_path / "blob")
    (folder / "a.ipk").symlink_to("../blob")
    (tmp_path / "latest").symlink_to("p")
    identity = folder.stat().st_ino
    ip.save_parameters({"a": np.ones(1), "c": np.ones(1)}, tmp_path / "latest", separate=True)
    assert names_in(folder) == ["a.ipk", "b.ipk", "c.ipk", "logs"]
    assert ip.read_parameters(folder) == {"a": 1, "b": 0, "c": 1}
    assert (ip.restore(tmp_path / "blob"), folder.stat().st_ino) == ({"a": 1}, identity)


def test_a_refusal_of_one_separate_file_leaves_the_others_as_they_were(tmp_path):
    ip.save_parameters({"a": np.zeros(1)}, tmp_path, separate=True)
    os.mkfifo(tmp_path / "z.ipk")
    with pytest.raises(ip.SaveError, match=r"z\.ipk.*regular file"):
        ip.save_parameters({"a": np.ones(1), "z": np.ones(1)}, tmp_path, separate=True)
    with pytest.raises(ip.SaveError, match="folder") as raised:
        ip.save_parameters(STATE, tmp_path / "a.ipk", separate=True)
    assert raised.value.errno == errno.ENOTDIR
    assert (ip.restore(tmp_path / "a.ipk"), names_in(tmp_path)) == ({"a": 0}, ["a.ipk", "z.ipk"])
