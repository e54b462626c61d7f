"""The cache is used wherever no other user can change it, and elsewhere a line says why not."""

import json
import re
import struct

import pytest
from processes import output_of, run, script
from toolchain import EXAMPLES, LAYERS

ALONE = {"group": "root:x:0:", "passwd": "root:x:0:0::/:"}
MEMBER = ALONE | {"group": "root:x:0:alice"}
PRIMARY = ALONE | {"passwd": "root:x:0:0::/:\nalice:x:1001:0::/:"}
USERS = ALONE | {"group": "users:x:0:"}
# The owner, the user 0 by name, the group, the mask and the others may do everything.
_ENTRIES = [(1, 7, -1), (2, 7, 0), (4, 7, -1), (16, 7, -1), (32, 5, -1)]
ACCESS_LIST = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *one) for one in _ENTRIES)

# The accounts, the umask, the modes of home, .cache, ironpickle and a file, and the complaint.
CASES = {
    "nothing is there, with 002": (USERS, 0o002, [0o755], None),
    "nothing is there, with 000": (USERS, 0o000, [0o755], None),
    "a private group": (ALONE, 0o002, [0o775, 0o775], None),
    "left by an earlier run": (ALONE, 0o022, [0o775, 0o775, 0o775, 0o664], None),
    "only readable": (USERS, 0o022, [0o755, 0o755, 0o755, 0o644], None),
    "sticky": (USERS, 0o022, [0o755, 0o1777], None),
    "a shared group in a closed home": (USERS, 0o002, [0o700, 0o775, 0o775], None),
    "000 in a closed home": (ALONE, 0o000, [0o750, 0o777, 0o777, 0o666], None),
    "000 in an open home": (ALONE, 0o000, [0o755, 0o777], r"write to '.*\.cache'.*chmod go-w"),
    "opened on purpose": (ALONE, 0o022, [0o700, 0o777], r"write to '.*\.cache'"),
    "a group with a member": (MEMBER, 0o002, [0o755, 0o775], r"write to '.*\.cache'"),
    "another's primary group": (PRIMARY, 0o002, [0o775, 0o700], r"write to '.*home'"),
    "a group of another name": (USERS, 0o002, [0o750, 0o755, 0o775], r"write to '.*ironpickle'"),
    "an access list": (ALONE, 0o002, [0o755, 0o775], r"write to '.*\.cache'"),
    "an open file": (ALONE, 0o000, [0o755, 0o755, 0o755, 0o666], "may have changed the files"),
}

TRY_EACH = f"""
import json
from pathlib import Path

def attempt(home, accounts, umask, modes, has_list):
    for name, text in accounts.items():
        Path(name).write_text(text + "\\n")
    paths = [home, home / ".cache", home / ".cache/ironpickle", home / ".cache/ironpickle/file"]
    for path, mode in zip(paths, modes):
        path.touch() if path.name == "file" else path.mkdir(parents=True)
        path.chmod(mode)
    if has_list:
        os.setxattr(paths[1], "system.posix_acl_access", {ACCESS_LIST!r})
    if os.fork() == 0:
        os.dup2(os.open("said", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        os.umask(umask)
        os.environ["HOME"] = str(home)
        os._exit(ip.load_plugin({str(LAYERS)!r}).Linear(2, 2, 0).weight.shape != (2, 2))
    assert os.wait()[1] == 0
    return Path("said").read_text(), any(home.rglob("*.so")), paths[2].stat().st_mode & 0o777

del os.environ["XDG_CACHE_HOME"]
print(json.dumps({{
    name: attempt(Path(f"/dev/shm/{{number}}/home"), *case[:3], "access list" in name)
    for number, (name, case) in enumerate(json.loads(data).items())
}}))
"""


@pytest.fixture(scope="module")
def outcomes():
    mounts = """
        cp /etc/group /etc/passwd . && mount --bind group /etc/group &&
        mount --bind passwd /etc/passwd && mount -t tmpfs -o mode=755 none /dev/shm && exec "$@"
    """
    command = ["unshare", "-rm", "sh", "-c", mounts, "sh", *script("os.umask(0o22)", TRY_EACH)]
    return json.loads(output_of(command, json.dumps(CASES).encode()))


@pytest.mark.parametrize("case", CASES)
def test_the_cache_is_used_if_it_is_safe_and_is_never_off_in_silence(outcomes, case):
    said, is_used, mode = outcomes[case]
    if complaint := CASES[case][-1]:
        assert not is_used
        assert re.fullmatch(f"ironpickle: .*{complaint}.*XDG_CACHE_HOME.*\n", said)
    else:
        assert (said, is_used, mode) == ("", True, 0o700)


SEND = [EXAMPLES / "courier", "send-model", LAYERS, "message"]


@pytest.mark.parametrize(
    ("options", "cause"), [("ro", "Read-only"), ("noexec", "noexec"), ("size=4k", "No space left")]
)
def test_a_mount_that_cannot_serve_is_named_once(tmp_path, options, cause):
    mount = f'mount -t tmpfs -o {options} none "$XDG_CACHE_HOME" && exec "$@"'
    result = run(
        ["unshare", "-rm", "sh", "-c", mount, "sh", *SEND], env={"XDG_CACHE_HOME": tmp_path}
    )
    assert result.returncode == 0
    assert re.fullmatch(f"ironpickle: .*{cause}.*\n", result.stderr.decode())


def test_a_cache_that_was_turned_off_is_not_mentioned():
    result = run(SEND, env={"XDG_CACHE_HOME": "/dev/null"})
    assert (result.returncode, result.stderr) == (0, b"")


def test_another_process_can_read_a_library_in_memory_by_the_loaders_path_and_sees_its_name():
    program = f"""
        import ctypes, subprocess
        class Info(ctypes.Structure):
            _fields_ = [("address", ctypes.c_void_p), ("name", ctypes.c_char_p)]
        paths = []
        @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(Info), ctypes.c_size_t, ctypes.c_void_p)
        def note(info, size, context):
            paths.append(info.contents.name.decode())
            return 0

        ip.load_plugin({str(LAYERS)!r})
        ctypes.CDLL(None).dl_iterate_phdr(note, None)
        (path,) = [one for one in paths if one.startswith("/proc/")]
        assert subprocess.check_output(["head", "-c4", path]) == b"\\x7fELF"
        assert "/memfd:ironpickle:layers " in open("/proc/self/maps").read()
    """
    output_of(script(program), env={"XDG_CACHE_HOME": "/dev/null"})


@pytest.mark.slow
def test_gdb_reads_the_symbols_of_a_library_in_memory():
    steps = ["set debuginfod enabled off", "catch syscall exit_group", "run", "info sharedlibrary"]
    command = ["gdb", "-nx", "-batch", *(f"-ex={step}" for step in steps), "--args", *SEND]
    printed = output_of(command, env={"XDG_CACHE_HOME": "/dev/null", "DEBUGINFOD_URLS": ""})
    assert re.search(rb"Yes .*/proc/\d+/fd/\d+", printed)
