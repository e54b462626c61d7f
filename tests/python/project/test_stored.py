"""What each release wrote loads today. tests/stored/README.md describes the data."""

import io
import json
import re
import sys
import zipfile

import pytest
from processes import output_of
from test_stored_names import NEED_MACHINE_CODE, STORED, names_in

FRAMEWORKS = "torch", "paddle", "keras", "keras_on_jax", "jax", "cffi"
GROUPS = sorted(STORED.glob("[0-9]*/*"))
ITEMS = [item for group in GROUPS if group.name not in FRAMEWORKS for item in group.iterdir()]
THIS_PYTHON = "{}.{}".format(*sys.version_info)
BYTECODE = {
    ("rebuilder", "code"),
    ("rebuilder", "function"),
    ("cloudpickle.cloudpickle", "_make_function"),
}
# Stock cloudpickle wrote these, with Python 3.11. It records no version for a loader to check.
UNSTAMPED = [
    STORED / "1/definitions/layers_under_stock_cloudpickle.pkl",
    STORED / "1/references/notebook_function.pkl",
]


def label(path):
    return str(path.relative_to(STORED))


def pythons_of(item):
    """The versions that the item is stamped with, and whether there is bytecode in it."""
    names = names_in(item)
    return {name for kind, name in names if kind == "python"}, not names.isdisjoint(BYTECODE)


def expected_of(item):
    stamps, has_bytecode = pythons_of(item)
    lacks_sources = has_bytecode and ("rebuilder", "bytecode") not in names_in(item)
    return "incompatible" if lacks_sources and stamps - {THIS_PYTHON} else "whole"


def assert_whole(*items):
    """Or else refused before any of it runs, if it holds only the bytecode of another Python."""
    output = output_of([sys.executable, STORED / "check.py", *items])
    outcomes = json.loads(output.splitlines()[-1])
    assert list(outcomes) == [item.name for item in items]
    wrong = [item.name for item in items if outcomes[item.name] != expected_of(item)]
    assert not wrong, "\n".join(f"{name}: {outcomes[name]}" for name in wrong)


@pytest.mark.parametrize(
    "item", sorted(set(ITEMS).difference([] if THIS_PYTHON == "3.11" else UNSTAMPED)), ids=label
)
def test_a_stored_item_loads_whole_unless_it_holds_only_the_bytecode_of_another_python(item):
    assert_whole(item)


def test_all_the_bytecode_that_we_wrote_has_a_version_stamp_and_nothing_else_has():
    found = {item: pythons_of(item) for group in GROUPS for item in group.iterdir()}
    assert [item for item, (stamps, code) in found.items() if len(stamps) != code] == UNSTAMPED
    assert {expected_of(item) for item in ITEMS} == {"whole", "incompatible"}


@pytest.mark.slow
@pytest.mark.parametrize("group", [one for one in GROUPS if one.name in FRAMEWORKS], ids=label)
def test_the_stored_items_of_a_framework_load_whole(group):
    assert_whole(*sorted(group.iterdir()))


def zipped_in(data):
    """The files of a TorchScript archive, which may be compressed."""
    if (end := data.rfind(b"PK\5\6")) < 0:
        return []
    with zipfile.ZipFile(io.BytesIO(data[data.index(b"PK\3\4") : end + 22])) as archive:
        return [archive.read(name) for name in archive.namelist()]


def test_the_stored_data_is_small_and_holds_no_path_and_no_machine_code():
    files = {one: one.read_bytes() for one in STORED.glob("[0-9]*/**/*") if one.is_file()}
    assert zipped_in(files[STORED / "1/torch/scripted.pkl"])
    for path, data in files.items():
        assert len(data) < 50_000, path
        for part in (data, *zipped_in(data)):
            assert not re.search(rb"/(home|opt|root|tmp|usr|work)/|site-packages|\x7fELF", part), (
                path
            )


@pytest.mark.slow
def test_the_machine_code_that_a_release_carries_loads_whole(compiled):
    items = sorted(compiled.iterdir())
    assert items
    for item in items:
        assert_whole(item)


@pytest.mark.slow
def test_what_a_release_writes_uses_every_name_that_needs_machine_code(compiled):
    assert names_in(compiled) >= NEED_MACHINE_CODE | {("stored_module", "_ironpickle_type")}
    for item, pattern in [
        ("bound_subclass.pkl", rb"\0bind_class\0"),
        ("host_type.pkl", rb"ironpickle_plugin_host"),
        ("plugin.pkl", rb"ironpickle_plugin_stored_[0-9a-f]{16}"),
        ("plugin.pkl", rb"\0libironpickle\.so\.1\0"),
        ("plugin.pkl", rb"\x01\0\0\0ironpickle\0"),  # The ELF note's type and owner.
    ]:
        assert re.search(pattern, (compiled / item).read_bytes()), pattern
