"""Dependencies point one way. docs/architecture.md gives each folder's job."""

import ast
import collections
import graphlib
import re
from pathlib import Path

import pytest
from toolchain import ROOT

PUBLIC = "include/ironpickle"
NATIVE = "bindings/native"
PACKAGE = "bindings/ironpickle"

# Each folder, and those that it may use. It may also use whatever they may.
CPP_ORDER = {
    f"{PUBLIC}/reflect": [],
    f"{PUBLIC}/adapters": [f"{PUBLIC}/reflect"],
    f"{PUBLIC}/core": [f"{PUBLIC}/adapters"],
    f"{PUBLIC}/messages": [f"{PUBLIC}/core"],
    f"{PUBLIC}/plugins": [f"{PUBLIC}/messages"],
    f"{PUBLIC}/bindings": [f"{PUBLIC}/core"],
    f"{PUBLIC}/found": [f"{PUBLIC}/core"],
    PUBLIC: [f"{PUBLIC}/plugins", f"{PUBLIC}/bindings", f"{PUBLIC}/found"],
    "reflect/layout": [f"{PUBLIC}/reflect"],
    "reflect/text": [f"{PUBLIC}/reflect"],
    "reflect": ["reflect/layout", "reflect/text"],
    "core/system": ["reflect", f"{PUBLIC}/messages"],
    "core/crash": ["core/system"],
    "core/tensor": ["core/system"],
    "core/value": ["core/system", f"{PUBLIC}/found"],
    "core/graph": ["core/tensor", "core/value"],
    "core/update": ["core/tensor"],
    "core/message": ["core/graph", "core/update"],
    "core/archive": ["core/message"],
    "core/model": ["core/archive"],
    "plugins/elf": ["core/system"],
    "plugins": ["plugins/elf", "core/crash", "core/message", f"{PUBLIC}/plugins"],
    f"{NATIVE}/interpreter": ["core/model", "plugins", PUBLIC],
    f"{NATIVE}/objects": [f"{NATIVE}/interpreter"],
    f"{NATIVE}/values": [f"{NATIVE}/objects"],
    f"{NATIVE}/classes": [f"{NATIVE}/values"],
    f"{NATIVE}/pickling": [f"{NATIVE}/values"],
    f"{NATIVE}/messages": [f"{NATIVE}/pickling"],
    NATIVE: [f"{NATIVE}/classes", f"{NATIVE}/messages"],
}
PYTHON_ORDER = {
    "_native": [],
    "_base": ["_native"],
    "_objects": ["_base"],
    "_carried": ["_base"],
    "_reducing": ["_carried", "_objects"],
    "_adapters": ["_reducing"],
    "_kinds": ["_reducing"],
    "_definitions": ["_kinds"],
    "_messages": ["_definitions"],
    "_files": ["_messages"],
    "_workers": ["_files"],
    "_compiled": ["_workers"],
    "_fingerprint": ["_workers"],
    "_rebuild": ["_compiled"],
    "__init__": ["_fingerprint", "_rebuild"],
    "__main__": ["__init__"],
}


def sources_in(folder, *suffixes):
    found = (path for path in (ROOT / folder).rglob("*") if path.suffix in suffixes)
    return [path.relative_to(ROOT) for path in found]


def includes_in(text, file):
    for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', text, re.MULTILINE):
        for place in (file.parent / name, name, f"include/{name}"):
            if (ROOT / place).is_file():
                yield (ROOT / place).resolve().relative_to(ROOT)
                break


def imports_in(text, file):
    """Wherever they stand: at the top, in a function, or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names = [one.name for one in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = [*file.parts[1 : -node.level]] if node.level else []
            start += [node.module] if node.module else []
            names = [".".join([*start, one.name]) for one in node.names]
        else:
            continue
        yield from (file_of(name) for name in names if name.split(".")[0] == "ironpickle")


def file_of(name):
    """Of the module, or of the module that has this attribute."""
    stem = Path("bindings", *name.split("."))
    choices = stem.with_suffix(".py"), stem.with_suffix(".pyi"), stem / "__init__.py"
    found = next((one for one in choices if (ROOT / one).exists()), None)
    return found or file_of(name.rpartition(".")[0])


class Language:
    def __init__(self, order, files, uses_in, folder_of):
        self.files, self.uses_in, self.folder_of = files, uses_in, folder_of
        self.allowed = {}
        for folder, below in order.items():  # One that is not above it is a KeyError.
            self.allowed[folder] = {folder}.union(*(self.allowed[one] for one in below))

    def uses(self):
        return {file: set(self.uses_in((ROOT / file).read_text(), file)) for file in self.files}

    def against_the_order(self, file, used):
        allowed = self.allowed[self.folder_of(file)]
        return [f"{file} uses {one}" for one in used if self.folder_of(one) not in allowed]


CPP = Language(
    CPP_ORDER,
    [
        file
        for top in ("include", "reflect", "core", "plugins", "bindings")
        for file in sources_in(top, ".cpp", ".hpp")
    ],
    includes_in,
    lambda file: str(file.parent),
)
PYTHON = Language(
    PYTHON_ORDER,
    sources_in(PACKAGE, ".py", ".pyi"),
    imports_in,
    lambda file: Path(file.parts[2]).stem,
)
both = pytest.mark.parametrize("language", [CPP, PYTHON], ids=["C++", "Python"])


@both
def test_each_folder_uses_only_those_below_it(language):
    uses = language.uses()
    assert {language.folder_of(file) for file in uses} == language.allowed.keys()
    assert [one for pair in uses.items() for one in language.against_the_order(*pair)] == []


@both
def test_no_files_use_each_other_in_a_circle(language):
    uses = language.uses()
    assert len(list(graphlib.TopologicalSorter(uses).static_order())) == len(uses) > 90


@pytest.mark.parametrize(
    ("language", "file", "text"),
    [
        (CPP, "core/graph/new.cpp", '#include "core/message/container.hpp"'),
        (CPP, "core/graph/new.cpp", '#  include "../archive/plain.hpp"'),
        (CPP, "reflect/new.cpp", "#include <ironpickle/core/tensor.hpp>"),
        (PYTHON, f"{PACKAGE}/_base/new.py", "def f():\n from ironpickle._files import plain"),
        (PYTHON, f"{PACKAGE}/_files/new.py", "if TYPE_CHECKING:\n import ironpickle._workers"),
        (PYTHON, f"{PACKAGE}/_kinds/new.py", "from .._messages.writer import write"),
        (PYTHON, f"{PACKAGE}/_kinds/new.py", "from ironpickle import dumps"),
    ],
)
def test_a_use_against_the_order_is_found(language, file, text):
    assert len(language.against_the_order(Path(file), language.uses_in(text, Path(file)))) == 1


def test_no_folder_holds_more_than_thirty_files():
    tests = sources_in("tests", ".cpp", ".hpp", ".py")
    sizes = collections.Counter(file.parent for file in (*CPP.files, *PYTHON.files, *tests))
    assert {folder: size for folder, size in sizes.items() if size > 30} == {}


def test_one_cpp_file_knows_the_versions_of_python():
    words = r"\b(PY_\w*VERSION\w*|Py_Version|Py_GIL_DISABLED|_Py[A-Z_]\w*|PyUnstable_\w+)"
    knowing = [str(file) for file in CPP.files if re.search(words, (ROOT / file).read_text())]
    # The header only records which version a user's file has included.
    assert knowing == [f"{PUBLIC}/reflect/needs.hpp", f"{NATIVE}/interpreter/versions.cpp"]


def test_each_private_name_of_a_frameworks_module_is_used_in_one_file():
    users = {}
    for path in (ROOT / "bindings/ironpickle").rglob("*.py"):
        pattern = r"(?<![.\w])(?:jax|keras|paddle|tf|torch)(?:\.\w+)*?\._[a-zA-Z]\w*(?:\.\w+)?"
        for name in re.findall(pattern, path.read_text()):
            users.setdefault(name, set()).add(path.name)
    assert len(users) > 20
    assert {name: files for name, files in users.items() if len(files) > 1} == {}
