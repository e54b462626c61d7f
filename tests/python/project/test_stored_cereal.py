"""Enums with cereal functions, comparators and smart pointers, as each release stored them."""

import pytest
from processes import output_of
from toolchain import PREFIX, ROOT, Toolchain

SOURCE = ROOT / "tests/stored/native/ledger.cpp"
CONTENTS = b" writes=1 top=2 shared=1 coins=12 entry=5"

pytestmark = pytest.mark.slow


def build(output, package, *flags):
    library = [package / "lib/libironpickle.so.1", f"-Wl,-rpath,{package}/lib"]
    return Toolchain().run(
        output, SOURCE, f"-I{ROOT}", f"-isystem{package}/include", *flags, *library
    )


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return build(tmp_path_factory.mktemp("today") / "ledger", PREFIX)


@pytest.fixture(scope="module")
def old_host(release, tmp_path_factory):
    return build(tmp_path_factory.mktemp("old") / "ledger", release.site / "ironpickle")


def test_what_we_write_loads_in_a_fresh_process(host):
    assert output_of([host, "read"], data=output_of([host, "write"])) == b"host" + CONTENTS


def test_what_a_release_wrote_loads_whole(host, old_host):
    assert output_of([host, "read"], data=output_of([old_host, "write"])) == b"host" + CONTENTS


def test_a_stored_plugin_still_implements_an_interface_that_has_such_fields(
    release, host, old_host, tmp_path
):
    plugin = build(tmp_path / "libledger.so", release.site / "ironpickle", "-DPLUGIN", "-shared")
    message = output_of([old_host, "write", plugin])
    plugin.unlink()
    # The plugin brings its own copy of cereal's function, which reverses the entries.
    assert output_of([host, "read"], data=message).startswith(b"plugin" + CONTENTS[:-1])
