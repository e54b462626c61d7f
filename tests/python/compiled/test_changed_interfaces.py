"""A plugin meets a host, or a plugin that it links, whose interfaces have changed since."""

import pytest
from once import built_once
from processes import python
from release_fixtures import release as release
from releases import LIBRARY
from toolchain import IRONPICKLE, Toolchain

SOURCE = "plugin_hosts/changes.cpp"
# The keys are its namespaces.
CHANGES = {
    "before": "before::Env has gained the virtual function 'open'",
    "after": "after::Env has gained the virtual function 'close'",
    "unnamed": "unnamed::Env has gained a virtual function that no declaration names",
    "removed": "removed::Env has lost the virtual function 'open'",
    "reordered": "'open' of new-reordered::Env has moved from slot 2 to 3",
    "replaced": "'open' of new-replaced::Env has been replaced by 'close'",
    "retyped": "'seed' of new-retyped::Env has changed its type from (int32) -> void to (float64)",
    "inherited": "inherited::Root has gained the field 'steps'",
    "argument": "Frame has gained the field 'height', and new-argument::Env's 'draw' uses it",
    "nested": "'x' of new-nested::Cell has moved from offset 0 to 4, and new-nested::Env's 'look'",
    "undeclared": "Step has gone from 2 to 3 members, and new-undeclared::Env's 'record' uses it",
    "passed": "Handle has gained a destructor",
    "renumbered": "the enumerator 'train' of new-renumbered::Mode has another value",
    "held": "held::Env has gained the virtual function 'close'",
}
PRELUDE = f"""
import ctypes, pathlib
CHANGES = {CHANGES!r}

def sharing(*spaces, plugin="libyesterday.so"):
    contents = pathlib.Path(plugin).read_bytes()
    for space in spaces:
        contents = contents.replace(f"old-{{space}}::".encode(), f"new-{{space}}::".encode())
    pathlib.Path("libshared.so").write_bytes(contents)
    return "./libshared.so"
"""
HOST = """
host = ctypes.CDLL("./libtoday.so")
host.play.restype = ctypes.c_char_p
"""
EACH_IS_REFUSED = """
for space, change in CHANGES.items():
    with raises(ip.IncompatibleError, "'yesterday'", "this program", change):
        ip.load_plugin(sharing(space))
assert not os.path.exists("has-run")
"""
HARMLESS_ONES_LOAD = """
played = host.play(sharing("harmless", "unused").encode()).decode()
assert played.startswith("42, and then "), played
assert "unused::Env has gained the virtual function 'close'" in played and os.path.exists("has-run")
"""


def build_plugin(folder, toolchain, against=IRONPICKLE):
    compiled = toolchain.run(folder / "yesterday.o", SOURCE, "-c", against[0])
    flags = ["-s", "-Wl,--gc-sections", *against[1:]]
    toolchain.library(folder / "libyesterday.so", compiled, *flags)
    if (folder / "libtoday.so").exists():
        toolchain.library(
            folder / "liblinking.so", compiled, "-Wl,--no-as-needed", "-ltoday", *flags
        )
    compiled.unlink()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    def build(folder):
        Toolchain().library(folder / "libtoday.so", SOURCE, "-DCHANGED", "-s", *IRONPICKLE)
        build_plugin(folder, Toolchain())

    return built_once(tmp_path_factory, "changes", build)


def test_each_kind_of_change_is_named_before_any_of_the_plugins_code_runs(built):
    python(PRELUDE, HOST, EACH_IS_REFUSED, files=[built])


def test_a_stored_plugin_is_checked_in_the_same_way(built):
    data = python(
        PRELUDE,
        """
        stored = {one: ip.dumps(ip.load_plugin(sharing(one)).Walk()) for one in CHANGES}
        send(pickle.dumps(stored))
        """,
        files=[built],
    )
    python(
        PRELUDE,
        HOST,
        """
        for space, message in pickle.loads(data).items():
            with raises(ip.IncompatibleError, CHANGES[space]):
                ip.loads(message)
        assert not os.path.exists("has-run")
        """,
        data=data,
        files=[built / "libtoday.so"],
    )


def test_a_plugin_is_checked_against_a_plugin_that_it_links(built):
    python(
        PRELUDE,
        """
        for space, change in CHANGES.items():
            with raises(ip.IncompatibleError, "than the plugin 'today' has", change):
                ip.load_plugin(sharing(space, plugin="liblinking.so"))
        assert not os.path.exists("has-run")
        ip.load_plugin(sharing("harmless", "unused", plugin="liblinking.so")).Walk()
        """,
        files=[built],
    )


def test_harmless_changes_load_and_an_unused_interface_is_checked_when_it_is_used(built):
    python(PRELUDE, HOST, HARMLESS_ONES_LOAD, files=[built])


def test_bases_that_have_changed_places_are_refused_each_time_and_list_no_type(built):
    python(
        PRELUDE,
        HOST,
        """
        for attempt in range(2):
            with raises(ip.IncompatibleError, "the bases of new-swapped::Env have moved"):
                ip.load_plugin(sharing("swapped"))
        assert "plugin.Walk" not in [one.name for one in ip.types()]
        """,
        files=[built],
    )


def test_two_builds_with_their_own_interfaces_coexist_and_do_not_call_each_other(built):
    python(
        PRELUDE,
        """
        today = ip.load_plugin("libtoday.so")
        build = pathlib.Path(sharing("unused", "held"))
        build.write_bytes(build.read_bytes().replace(b"yesterday\\0", b"today".ljust(10, b"\\0")))
        yesterday = ip.load_plugin(build)
        assert repr(yesterday).startswith("<plugin 'today'")
        assert today.Holder(env=today.Stub()).env is not None
        assert yesterday.Holder(env=yesterday.Stub()).env is not None
        with raises(ip.IncompatibleError, "has gained the virtual function 'close'"):
            today.Holder(env=yesterday.Stub())
        with raises(ip.IncompatibleError, "has lost the virtual function 'close'"):
            yesterday.Holder(env=today.Stub())
        """,
        files=[built],
    )


def test_a_layout_that_is_cut_short_is_reported_as_damage(built):
    python(
        """
        contents = bytearray(open("libyesterday.so", "rb").read())
        sizes = contents.index(b"\\x8fironpickle.ly1") + 40
        contents[sizes : sizes + 8] = b"\\xff" * 8
        open("libdamaged.so", "wb").write(contents)
        with raises(ip.CorruptError, "layout"):
            ip.load_plugin("libdamaged.so")
        """,
        files=[built],
    )


@pytest.mark.slow
def test_gcc_and_clang_agree_on_every_interface(built, tmp_path):
    other = "g++" if Toolchain().compiler == "clang++" else "clang++"
    build_plugin(tmp_path, Toolchain(other, "default"))
    files = [built / "libtoday.so", tmp_path]
    python(PRELUDE, HOST, EACH_IS_REFUSED, HARMLESS_ONES_LOAD, files=files)


@pytest.mark.slow
def test_a_released_plugin_gets_the_check_that_its_records_allow(release, built, tmp_path):
    package = release.site / "ironpickle"
    build_plugin(tmp_path, Toolchain(), [f"-isystem{package}/include", package / "lib" / LIBRARY])
    python(
        PRELUDE,
        HOST,
        """
        for space, change in [
            ("inherited", "has gained the field 'steps'"),
            ("argument", "Frame has gained the field 'height'"),
            ("retyped", "'seed' of new-retyped::Env has changed its type"),
            ("swapped", "have moved"),
        ]:
            with raises(ip.IncompatibleError, change):
                ip.load_plugin(sharing(space))
        assert host.play(sharing("harmless", "unused").encode()) == b"42"
        """,
        files=[built / "libtoday.so", tmp_path],
    )
