"""Compiles C++ source to a plugin, and keeps the result for as long as its inputs stay the same."""

import contextlib
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from ironpickle import _native
from ironpickle._base.errors import Error
from ironpickle._objects.classes import Namespace, load_plugin

PREFIX = Path(_native.__file__).parent

_PRELUDE = "#include <ironpickle/ironpickle.hpp>\nnamespace ip = ironpickle;\n"
_COMPILE = [
    *("-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden"),
    *("-ffunction-sections", "-fdata-sections", "-isystem", str(PREFIX / "include")),
]
_LINK = [
    "-shared",
    "-s",
    "-Wl,--gc-sections,--build-id",
    str(PREFIX / "lib" / "libironpickle.so.1"),
]
_SOURCE_FILE = "source.cpp"


def compile_plugin(source: str, *, name: str | None = None, flags: Iterable[str] = ()) -> Namespace:
    """Compiles and loads C++ source, and returns a namespace of its classes.

    ironpickle's header is included, as `ip`. If the source has no `IRONPICKLE_PLUGIN`, the plugin
    takes `name`, or the name of its first type. `flags` go to the compiler, which is `$CXX` or
    `c++`, in the current folder. Raises Error with the compiler's messages.
    """
    if not isinstance(source, str) or re.fullmatch(r"[\w./~ -]+\.(cpp|cc|cxx)", source):
        raise TypeError(
            "compile_plugin takes source text, and not a file. Pass Path(file).read_text()."
        )
    if isinstance(flags, str):
        raise TypeError("flags is a list of arguments. Pass shlex.split(flags).")
    compiler, flags = _find_compiler(), list(flags)
    source = _with_manifest(source, name)
    tools = [
        compiler,
        _COMPILE,
        _stamps([Path(compiler[0]), *sorted((PREFIX / "include" / "ironpickle").rglob("*.hpp"))]),
    ]

    with _cache() as cache:
        key = _hash(json.dumps([tools, source, flags, str(Path.cwd())]).encode())
        library, record = cache / f"compiled-{key}.so", cache / f"compiled-{key}.json"
        if not _is_current(library, record):
            with tempfile.TemporaryDirectory() as scratch:
                prelude = _prelude(
                    compiler,
                    cache / f"prelude-{_hash(json.dumps(tools).encode())}.hpp",
                    flags,
                    Path(scratch),
                )
                built, inputs = _compile(compiler, source, prelude, flags, Path(scratch))
                with contextlib.suppress(OSError):  # The cache may be full, or being deleted.
                    _native.publish(library, built.read_bytes())
                    _native.publish(
                        record, json.dumps([_hash(built.read_bytes()), _stamps(inputs)]).encode()
                    )
                return load_plugin(built)
        return load_plugin(library)


def _find_compiler() -> list[str]:
    program, *arguments = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    found = shutil.which(program)
    if found is None:
        raise Error(
            f"the C++ compiler {program!r} was not found. "
            "Install one (sudo apt-get install g++), or set CXX."
        )
    return [found, *arguments]


def _with_manifest(source: str, name: str | None) -> str:
    code = re.sub(
        r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/',
        lambda match: match[1] or " ",
        source,
        flags=re.DOTALL,
    )
    if re.search(r"\bIRONPICKLE_PLUGIN\s*\(", code):
        return source
    first_type = re.search(r"\bIRONPICKLE_(?:TYPE|FIELDS)\s*\(\s*([\w:]+)", code)
    name = name or (first_type[1] if first_type else "plugin")
    if not re.fullmatch(r"[\w:.-]+", name, re.ASCII):
        raise ValueError(f"{name!r} cannot name a plugin. Use letters, digits and _ : . -")
    return f'{source}\n\nIRONPICKLE_PLUGIN("{name}");\n'


def _compile(
    compiler: list[str], source: str, prelude: Path, flags: list[str], scratch: Path
) -> tuple[Path, list[Path]]:
    """Returns the library, and the user's files that went into it."""
    (scratch / _SOURCE_FILE).write_text(source, encoding="utf-8", errors="surrogateescape")
    built, rule = scratch / "plugin.so", scratch / "inputs.d"
    command = [
        *compiler, *_COMPILE, "-Wno-attributes", "-iquote", ".", "-include", str(prelude),
        f"-ffile-prefix-map={scratch}/=", "-MMD", "-MF", str(rule),
        str(scratch / _SOURCE_FILE), "-o", str(built), *_LINK, *flags,
    ]  # fmt: skip
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    messages = result.stderr.replace(f"{scratch}/", "").strip()
    if result.returncode != 0:
        raise Error(f"the C++ source did not compile:\n{messages}")
    if messages:
        warnings.warn(f"the C++ compiler said:\n{messages}", stacklevel=3)

    headers = shlex.split(
        rule.read_text(errors="surrogateescape").replace("\\\n", " ").replace("'", "\\'")
    )[1:]
    folders = [flag[2:] for flag in flags if flag.startswith("-L")]
    linked = [
        f"{folder}/lib{flag[2:]}.a" for flag in flags if flag.startswith("-l") for folder in folders
    ]
    files = [word for word in [*headers, *flags, *linked] if not word.startswith("-")]
    inputs = [Path(word).absolute() for word in files if Path(word).is_file()]
    return built, [path for path in inputs if path.parent not in (scratch, prelude.parent)]


def _prelude(compiler: list[str], header: Path, flags: list[str], scratch: Path) -> Path:
    """The header to include first. It is precompiled, unless a flag could change its meaning."""
    precompiled = header.with_suffix(".hpp.gch")
    if all(
        flag.startswith(("-I", "-L", "-l", "-Wl,")) or not flag.startswith("-") for flag in flags
    ):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            if not (header.exists() and precompiled.exists()):
                _native.publish(header, _PRELUDE.encode())
                command = [
                    *compiler,
                    *_COMPILE,
                    "-x",
                    "c++-header",
                    str(header),
                    "-o",
                    str(scratch / "prelude.gch"),
                ]
                subprocess.run(command, capture_output=True, check=True)
                _native.publish(precompiled, (scratch / "prelude.gch").read_bytes())
            return header
    (scratch / "prelude.hpp").write_text(_PRELUDE)
    return scratch / "prelude.hpp"


@contextlib.contextmanager
def _cache() -> Iterator[Path]:
    if folder := _native.cache_folder():
        yield folder
    else:
        with tempfile.TemporaryDirectory() as temporary:
            yield Path(temporary)


def _is_current(library: Path, record: Path) -> bool:
    try:
        digest, stamps = json.loads(record.read_bytes())
        return bool(digest == _hash(library.read_bytes()) and stamps == _stamps(map(Path, stamps)))
    except (OSError, ValueError, TypeError):
        return False


def _stamps(paths: Iterable[Path]) -> dict[str, list[int]]:
    return {str(path): [path.stat().st_mtime_ns, path.stat().st_size] for path in paths}


def _hash(contents: bytes) -> str:
    return hashlib.blake2b(contents, digest_size=20).hexdigest()
