"""Where `dlopen` loads a library, `load_plugin` loads it too, with the same libraries.

Each layout is a function that builds `libplugin.so` and says what must be printed. Every library
prints its tag as it is loaded, so the output shows which files were taken, and how often.
"""

import dataclasses
import hashlib
import os
import platform
import re
import shutil
import struct
from pathlib import Path

import pytest
from processes import output_of, python, run, script
from toolchain import IRONPICKLE
from witnesses import Witnesses, edit, rpath, runpath, soname

LAYOUTS = []
LACKS_IT = "cannot load .*libx.so.* carry option."


def layout(function):
    LAYOUTS.append(function)
    return function


@dataclasses.dataclass
class Expected:
    # A pattern for the tags.
    loads: str = "right plugin"
    # The same for a receiver that has none of the sender's files, or for its error. By default it
    # is the sender's output.
    receiver: str | None = None
    env: dict = dataclasses.field(default_factory=dict)
    receivers_env: dict = dataclasses.field(default_factory=dict)
    # The commands that the sender and the receiver run under.
    under: tuple = ()
    receiver_under: tuple = ()
    # Release 0.1.0 loaded this layout too, with these libraries, so the digest must be the same.
    released: tuple | None = None


@pytest.fixture
def make(tmp_path, tmp_path_factory):
    return Witnesses.made_in(tmp_path / "sender", tmp_path_factory)


def one_in_each(make, folders):
    first = make.library("built/libx.so", "in-0")
    for number, folder in enumerate(folders):
        (make.folder / folder).mkdir(parents=True, exist_ok=True)
        edit(first, b"in-0", b"in-%d" % number, to=make.folder / folder / "libx.so")
    return first


@layout
def lib_token(make):
    library = one_in_each(make, ["lib", "lib64", f"lib/{platform.machine()}-linux-gnu"])
    make.plugin(library, runpath("$ORIGIN/$LIB"))
    return Expected(r"in-\d plugin")


@layout
def platform_token(make):
    library = one_in_each(make, [f"for-{name}" for name in (platform.machine(), "haswell")])
    make.plugin(library, runpath("${ORIGIN}/for-${PLATFORM}"))
    return Expected(r"in-\d plugin")


@layout
def a_name_that_only_begins_like_a_token(make):
    make.plugin(make.library("$LIBRARY/libx.so", "right"), runpath("$ORIGIN/$LIBRARY"))
    return Expected(released=("$LIBRARY/libx.so",))


def builds_for_cpus(make, *folders):
    make.plugin(one_in_each(make, folders), runpath("$ORIGIN"))


LEVEL_2 = "glibc-hwcaps/x86-64-v2"
OLD_CPU = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-SSE4_2"}


@layout
def hwcaps(make):
    builds_for_cpus(make, ".", LEVEL_2, "glibc-hwcaps/of-no-cpu")
    return Expected("in-1 plugin")


@layout
def hwcaps_and_a_receiver_with_an_older_cpu(make):
    builds_for_cpus(make, ".", LEVEL_2)
    return Expected("in-1 plugin", "in-0 plugin", receivers_env=OLD_CPU)


@layout
def hwcaps_and_a_receiver_with_a_newer_cpu(make):
    builds_for_cpus(make, ".", LEVEL_2)
    return Expected("in-0 plugin", "in-1 plugin", env=OLD_CPU)


@layout
def hwcaps_with_no_build_for_the_receiver(make):
    builds_for_cpus(make, LEVEL_2)
    refusal = "'libx.so', .* built for 'glibc-hwcaps/x86-64-v2', which this CPU .*"
    return Expected("in-0 plugin", refusal, receivers_env=OLD_CPU)


@layout
def the_subfolders_of_an_older_glibc(make):
    builds_for_cpus(make, ".", "tls", f"tls/{platform.machine()}")
    return Expected(r"in-\d plugin")


def in_a_system_subfolder(make):
    """Returns the command that puts it there, in a mount namespace."""
    place = next(path for path in map(Path, ["/usr/lib/locale", "/usr/lib/udev"]) if path.is_dir())
    library = make.library("../installed/libx.so", "right")
    make.plugin(library, runpath(place))
    mount = f'mount --bind "$0" {place} && exec "$@"'
    return "unshare", "--map-root-user", "--mount", "sh", "-c", mount, library.parent


@layout
def a_subfolder_of_the_system(make):
    mounted = in_a_system_subfolder(make)
    return Expected(under=mounted, receiver_under=mounted, released=())


@layout
def a_subfolder_of_the_system_that_the_receiver_lacks(make):
    return Expected(under=in_a_system_subfolder(make), receiver=LACKS_IT)


@layout
def dlopen_by_its_own_run_path(make):
    make.library("modules/libmodule.so", "module")
    make.plugin('-DOPENS="libmodule.so"', runpath("$ORIGIN/modules"))
    return Expected("plugin module", "plugin not-found", released=())


@layout
def dlopen_by_an_absolute_run_path_that_a_receiver_does_not_follow(make):
    module = make.library("../anyones/libmodule.so", "module")
    make.plugin('-DOPENS="libmodule.so"', runpath(module.parent))
    return Expected("plugin module", "plugin not-found", released=())


@layout
def dlopen_from_a_private_library_by_the_plugins_rpath(make):
    module = make.library("../modules/libmodule.so", "module")
    opener = make.library("libx.so", "right", '-DOPENS="libmodule.so"', "-Wl,--disable-new-dtags")
    make.plugin(opener, rpath("$ORIGIN", "$ORIGIN/../modules"))
    found = {"LD_LIBRARY_PATH": module.parent}
    return Expected("right module plugin", receivers_env=found, released=("libx.so",))


@layout
def dlopen_of_a_module_that_links_the_plugins_libraries(make):
    core = make.library("libcore.so", "core", soname("libcore.so"))
    nameless = make.library("libx.so", "right", core, runpath("$ORIGIN"))
    make.library("libmodule.so", "module", core, nameless, runpath("$ORIGIN"))
    make.plugin('-DOPENS="libmodule.so"', nameless, runpath("$ORIGIN"))
    return Expected(
        "core right plugin module",
        "core right plugin not-found",
        released=("libx.so", "libcore.so"),
    )


@layout
def one_library_by_two_names(make):
    library = make.library("libx.so.1", "right")
    (alias := make.folder / "libx.so").symlink_to(library.name)
    user = make.library("libuser.so", "user", alias, runpath("$ORIGIN"))
    make.plugin(library, user, runpath("$ORIGIN"))
    return Expected("right user plugin", released=("libx.so.1", "libuser.so", "libx.so"))


@layout
def one_library_by_its_file_name_and_by_its_soname(make):
    nameless = make.library("earlier/libx.so", "wrong")
    library = make.library("libx.so", "right", soname("libx.so.1"))
    make.plugin(nameless, make.library("libuser.so", "user", library), runpath("$ORIGIN"))
    return Expected("right user plugin")


@layout
def one_library_by_two_names_from_two_plugins(make):
    library = make.library("libx.so.1", "right")
    (alias := make.folder / "libx.so").symlink_to(library.name)
    base = make.plugin(library, runpath("$ORIGIN"), path="libbase.so", tag="base")
    edit(base, b"\0Witness\0", b"\0Another\0")
    make.plugin(base, alias, runpath("$ORIGIN"))
    return Expected("right base plugin")


@layout
def a_plugin_that_inherits_the_rpath_of_another(make):
    library = make.library("deep/libx.so", "right")
    base = make.plugin(library, "-Wl,--disable-new-dtags", path="libbase.so", tag="base")
    edit(base, b"\0Witness\0", b"\0Another\0")
    make.plugin(base, rpath("$ORIGIN", "$ORIGIN/deep"))
    return Expected("right base plugin")


@layout
def a_library_that_links_the_plugin(make):
    earlier = make.library("earlier/libplugin.so", "wrong")
    make.plugin(make.library("libx.so", "right", earlier), runpath("$ORIGIN"), soname(earlier.name))
    return Expected("right plugin|plugin right")


@layout
def origin_in_a_link(make):
    make.plugin(make.library("deep/libx.so", "right", soname("$ORIGIN/deep/libx.so")))
    return Expected()


@layout
def origin_in_two_links_that_mean_two_files(make):
    beside = soname("$ORIGIN/libx.so")
    user = make.library("deep/libuser.so", "user", make.library("deep/libx.so", "deep", beside))
    make.plugin(make.library("libx.so", "right", beside), user, runpath("$ORIGIN/deep"))
    return Expected("deep user right plugin|right deep user plugin|deep right user plugin")


def earlier_on_the_path(make, offset, value):
    other = make.library("other/libx.so", "wrong")
    contents = other.read_bytes()
    other.write_bytes(contents[:offset] + bytes([value]) + contents[offset + 1 :])
    make.plugin(make.library("libx.so", "right"), runpath("$ORIGIN/other", "$ORIGIN"))
    return Expected()


@layout
def another_architecture_earlier_on_the_path(make):
    return earlier_on_the_path(make, 18, 21)


@layout
def a_32_bit_library_earlier_on_the_path(make):
    return earlier_on_the_path(make, 4, 1)


@layout
def the_executables_rpath_comes_before_the_environment(make):
    wrong = make.library("other/libx.so", "wrong")
    make.plugin(make.library("hosts-own/libx.so", "right"), "-Wl,--disable-new-dtags")
    shutil.copytree(make.folder / "hosts-own", make.folder.parent / "receiver/hosts-own")
    return Expected(env={"LD_LIBRARY_PATH": wrong.parent})


@layout
def the_executables_rpath_where_the_receiver_has_no_such_library(make):
    make.plugin(make.library("hosts-own/libx.so", "right"), "-Wl,--disable-new-dtags")
    return Expected(receiver=LACKS_IT, released=())


@layout
def a_runpath_hides_the_executables_rpath(make):
    make.library("hosts-own/libx.so", "wrong")
    make.plugin(make.library("libx.so", "right"), runpath("$ORIGIN"))
    return Expected(released=("libx.so",))


@layout
def tokens_in_the_environment(make):
    make.plugin(make.library("deep/libx.so", "right"))
    return Expected(env={"LD_LIBRARY_PATH": "/nowhere;$ORIGIN/deep"})


def aligned_to(make, alignment):
    for file in [
        library := make.library("libx.so", "right"),
        make.plugin(library, runpath("$ORIGIN")),
    ]:
        contents = bytearray(file.read_bytes())
        (table,), (count,) = (
            struct.unpack_from("Q", contents, 32),
            struct.unpack_from("H", contents, 56),
        )
        for segment in range(table, table + 56 * count, 56):
            if struct.unpack_from("I", contents, segment) == (1,):
                struct.pack_into("Q", contents, segment + 48, alignment)
        file.write_bytes(contents)
    return Expected()


@layout
def segments_with_no_alignment(make):
    return aligned_to(make, 0)


@layout
def segments_whose_alignment_is_no_power_of_two(make):
    return aligned_to(make, 3 << 12)


@layout
def segments_whose_offsets_lack_their_alignment(make):
    return aligned_to(make, 2 << 20)


@layout
def no_build_id_and_the_header_among_the_code(make):
    make.plugin("-Wl,--build-id=none,-z,noseparate-code", runpath("$ORIGIN"))
    return Expected("plugin", released=())


@layout
def a_conda_prefix_with_runtimes_of_its_own(make):
    other = make.library("prefix/lib/libironpickle.so.1", "wrong")
    for name in ("libstdc++.so.6", "libgcc_s.so.1", "libc.so.6"):
        shutil.copy(other, other.with_name(name))
    library = make.library("prefix/lib/libx.so", "right", soname("libx.so"))
    make.plugin(str(library), rpath(other.parent))
    return Expected(released=("prefix/lib/libx.so",))


@layout
def ironpickle_under_the_name_that_a_wheel_gives_it(make):
    renamed = "libironpickle-0123abcd.so.1"
    make.plugin(make.library(renamed, "", soname(renamed)), runpath("$ORIGIN"))
    (make.folder / renamed).unlink()
    (make.folder / renamed).symlink_to(IRONPICKLE[1])
    return Expected("plugin")


def released_digest(folder, libraries):
    """docs/format.md describes the bytes."""

    def counted(contents):
        size, prefix = len(contents), bytearray()
        while size >= 128:
            prefix.append(size & 127 | 128)
            size >>= 7
        return bytes([*prefix, size]) + contents

    rows = [("", "libplugin.so"), *((Path(path).name, path) for path in libraries)]
    package = b"V\0" + b"".join(
        counted(name.encode()) + counted((folder / path).read_bytes()) for name, path in rows
    )
    return f"blake2b:{hashlib.blake2b(package, digest_size=32).hexdigest()}".encode()


@pytest.mark.parametrize("build_layout", LAYOUTS, ids=lambda function: function.__name__)
def test_load_plugin_loads_what_dlopen_loads_and_sends_it(build_layout, make, tmp_path):
    expected = build_layout(make)
    plugin, message = make.folder / "libplugin.so", tmp_path / "message"

    def output(under, folder, env, *arguments):
        result = run([*under, make.host(folder), *arguments], env=env)
        assert result.returncode >= 0, result
        return " ".join((result.stdout + result.stderr).decode().split())

    sender = expected.under, make.folder, expected.env
    by_dlopen = output(*sender, "dlopen", plugin)
    assert re.fullmatch(expected.loads, by_dlopen)
    assert output(*sender, "send", plugin, message) == by_dlopen
    if expected.released is not None:
        assert released_digest(make.folder, expected.released) in message.read_bytes()

    shutil.rmtree(make.folder)
    receiver = expected.receiver_under, tmp_path / "receiver", expected.receivers_env
    assert re.fullmatch(expected.receiver or by_dlopen, output(*receiver, "receive", message))


@pytest.mark.slow
def test_carry_finds_a_library_that_only_ldconfig_knows(make, tmp_path):
    library = make.library("known/libx.so.1", "right", soname("libx.so.1"))
    make.plugin(library)
    ldconfig = shutil.which("ldconfig", path=f"{os.defpath}:/sbin:/usr/sbin")
    # It also writes below /var/cache.
    private = f"""mount -t tmpfs none /var/cache &&
        {ldconfig} -X -C {tmp_path}/ld.so.cache {library.parent} &&
        mount --bind {tmp_path}/ld.so.cache /etc/ld.so.cache && exec "$@" """
    sender = f"""
        plugin = ip.load_plugin("{make.folder}/libplugin.so", carry=["libx.so.1"])
        ip.dump(plugin.Witness(), open("{tmp_path}/message", "wb"))
    """
    output_of(["unshare", "--map-root-user", "--mount", "sh", "-c", private, "sh", *script(sender)])
    shutil.rmtree(make.folder)
    assert python("ip.loads(data)", data=(tmp_path / "message").read_bytes()) == b"right\nplugin\n"


def test_a_library_that_is_left_behind_loads_here_whatever_its_name(make):
    make.plugin(
        make.library("libx.so", "right", soname("$ORIGIN/libx.so")),
        make.library("liby.so", "nameless"),
        runpath("$ORIGIN"),
    )
    printed = python(
        """
        plugin = ip.load_plugin("libplugin.so", leave=["libx.so", "liby.so"])
        assert plugin.libraries == []
        send(b"|" + ip.dumps(plugin.Witness()))
        """,
        files=[make.folder],
    )
    tags, message = printed.split(b"|", 1)
    assert sorted(tags.split()) == [b"nameless", b"plugin", b"right"]
    assert python("ip.loads(data)", data=message, env={"LD_LIBRARY_PATH": make.folder}) == tags


def test_a_reference_from_before_builds_for_cpus_travelled_still_finds_its_plugin(make):
    builds_for_cpus(make, ".", LEVEL_2)
    digest = released_digest(make.folder, ["libx.so"]).decode()
    reference = b"R\x0clibplugin.so\0\0"
    load = f"import ironpickle._rebuild; ip._rebuild.plugin('witness', '{digest}', data)"
    assert python(load, data=reference, files=[make.folder]) == b"in-0\nplugin\n"
