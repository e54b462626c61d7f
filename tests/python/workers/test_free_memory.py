"""`share` refuses what would get its process killed, under either version of control groups."""

import pytest
from processes import output_of, script

UNLIMITED = 9223372036854771712


def version_1(limit, used, inherited=None, **more):
    table = {
        "rss": 1,
        "total_cache": 10**6,
        "total_rss": used - 10,
        "total_rss_huge": 10**6,
        "total_shmem": 10,
        "hierarchical_memory_limit": inherited or limit,
    }
    stat = "".join(f"{name} {value}\n" for name, value in (table | more).items())
    return {"memory.limit_in_bytes": limit, "memory.stat": stat}


def version_2(limit, used):
    return {"memory.max": limit, "memory.stat": f"anon {used - 10}\nfile 999999\nshmem 10\n"}


V1, V2 = "cgroup cgroup rw,cpu,memory", "cgroup2 cgroup2 rw"
# The process's line in `cgroup`, the group that is mounted and how, the groups, and the room left.
LAYOUTS = {
    "its own group": ("4:cpu,memory:/a", "/", V1, {"a": version_1(500, 100)}, 400),
    "a parent that others have filled": (
        "4:memory:/a/b", "/", V1, {"a/b": version_1(UNLIMITED, 50, 500), "a": version_1(500, 300)},
        200,
    ),
    "a parent that does not count its children": (
        "4:memory:/a/b", "/", V1,
        {"a/b": version_1(900, 50), "a": version_1(500, 300) | {"memory.use_hierarchy": 0}}, 850,
    ),
    "a container": ("4:memory:/docker/c", "/docker/c", V1, {"": version_1(500, 100)}, 400),
    "a group in a container": (
        "4:memory:/docker/c d/job:1", "/docker/c\\040d", V1,
        {"job:1": version_1(300, 50), "": version_1(900, 60), "docker": version_1(20, 10)}, 250,
    ),
    "a parent outside the container": (
        "4:memory:/pod/c", "/pod/c", V1, {"": version_1(UNLIMITED, 100, 700)}, 600,
    ),
    "a limit on swap too": (
        "4:memory:/", "/", V1,
        {"": version_1(500, 100, hierarchical_memsw_limit=600, total_swap=300)}, 200,
    ),
    "a mount of another group": ("4:memory:/x", "/y", V1, {"": version_1(500, 100)}, 3072),
    "over its limit": ("4:memory:/", "/", V1, {"": version_1(500, 600)}, 0),
    "version 2": ("0::/a/b", "/", V2, {"a/b": version_2("max", 20), "a": version_2(500, 100)}, 400),
    "version 2 in a container": ("0::/c/job", "/c", V2, {"job": version_2(500, 100)}, 400),
}  # fmt: skip


def write_groups(mount, groups):
    for group, files in groups.items():
        (mount / group).mkdir(parents=True, exist_ok=True)
        for name, contents in files.items():
            (mount / group / name).write_text(f"{contents}\n")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tightest_limit_is_found(tmp_path, monkeypatch, layout):
    from ironpickle._base import free_memory

    monkeypatch.setattr(free_memory, "_USUAL_MOUNTS", dict.fromkeys(["", "memory"], "/nowhere"))
    own, shown, kind, groups, room = LAYOUTS[layout]
    write_groups(tmp_path / "mount", groups)
    process = {
        "cgroup": f"5:pids:/other\n{own}",
        "mountinfo": f"40 36 0:36 {shown} {tmp_path}/mount rw shared:1 - {kind}",
    }
    write_groups(
        tmp_path, {"self": process, "": {"meminfo": "MemAvailable:  2 kB\nSwapFree: 1 kB"}}
    )
    assert free_memory.free_memory(tmp_path / "self") == room


def test_share_refuses_what_a_version_1_group_has_no_room_for(tmp_path):
    groups = {"job/step": version_1(UNLIMITED, 10, 3 << 20), "job": version_1(3 << 20, 1 << 20)}
    write_groups(tmp_path / "groups/memory", groups)
    (tmp_path / "cgroup").write_text("4:memory:/job/step\n0::/\n")
    (tmp_path / "mountinfo").write_text(f"40 36 0:36 / /sys/fs/cgroup/memory rw - {V1}\n")
    mounts = """
        mount --bind groups /sys/fs/cgroup && mount --bind cgroup /proc/$$/cgroup &&
        mount --bind mountinfo /proc/$$/mountinfo && exec "$@"
    """
    program = script("""
        assert ip.share(np.ones(1 << 20, "u1")).get().all()
        with raises(ip.SaveError, "shared memory", "Free some memory"):
            ip.share(np.ones(5 << 19, "u1"))
    """)
    output_of(["unshare", "-rm", "sh", "-c", mounts, "sh", *program], files=[tmp_path])
