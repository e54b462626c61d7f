"""Compiles C++ source to a plugin, and keeps the result for as long as its inputs stay the same."""

import contextlib
import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ironpickle import _native
from ironpickle._base.display import printable_lines
from ironpickle._base.errors import Error
from ironpickle._compiled import inputs
from ironpickle._compiled.inputs import Stamps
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
# With clang, and from g++ 14 on, each step to an error through our headers comes with an excerpt.
_OWN_EXCERPTS = re.compile(r"(/include/ironpickle/\S+:\d+: (?:  |note:).*\n)(?: +\d* \|.*\n)+")
_COMPILERS = "c++", "g++", f"{platform.machine()}-conda-linux-gnu-c++", "clang++"
_GET_A_COMPILER = (
    "Install g++ 12 or later (conda install -c conda-forge gxx, or sudo apt-get install g++), "
    "or set CXX."
)


def compile_plugin(
    source: str, *, name: str | None = None, flags: Iterable[str] = (), share: Iterable[str] = ()
) -> Namespace:
    """Compiles and loads C++ source, and returns a namespace of its classes.

    ironpickle's header is included, as `ip`. If the source has no `IRONPICKLE_PLUGIN`, the plugin
    takes `name`, or the name of its first type. `flags` go to the compiler, in the current
    folder. That is `$CXX`, or that of this Python's conda environment, or the system's. `share`
    is `load_plugin`'s. Raises Error with the compiler's messages.
    """
    if not isinstance(source, str) or re.fullmatch(r"[\w./~ -]+\.(cpp|cc|cxx)", source):
        raise TypeError(
            "compile_plugin takes source text, and not a file. Pass Path(file).read_text()."
        )
    if isinstance(flags, str):
        raise TypeError("flags is a list of arguments. Pass shlex.split(flags).")
    compiler, flags = [*_find_compiler(), *_COMPILE], list(map(os.fspath, flags))
    source = _with_manifest(source, name)

    with _cache() as cache, tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / _SOURCE_FILE).write_text(source, encoding="utf-8", errors="surrogateescape")
        built = scratch / "plugin.so"
        arguments = [
            "-Wno-attributes", "-iquote", ".", f"-ffile-prefix-map={scratch}/=",
            str(scratch / _SOURCE_FILE), "-o", str(built), *_LINK, *flags,
        ]  # fmt: skip
        plan = inputs.plan_of([*compiler, *arguments], scratch)
        library = cache / f"compiled-{_key_of(plan, source, str(Path.cwd()))}.so"
        if _recorded_inputs(library) is not None:
            return load_plugin(library, share=share)

        prelude, earlier = _prelude(compiler, cache, flags, scratch)
        command = [*compiler, "-include", str(prelude), *inputs.LIST_LIBRARIES, *arguments]
        messages, stamps = _build(command, plan, scratch)
        if messages:
            warnings.warn(f"the C++ compiler said:\n{printable_lines(messages)}", stacklevel=2)
        if stamps is not None:
            with contextlib.suppress(OSError):  # The cache may be full, or being deleted.
                _store(built, library, stamps | earlier)
        return load_plugin(built, share=share)


def _find_compiler() -> list[str]:
    """A conda environment's own comes before the system's, since this process has its libstdc++.

    Jupyter may run a kernel without activating its environment, so that is not always on the path.
    """
    chosen = shlex.split(os.environ.get("CXX", ""))
    names = chosen[:1] or _COMPILERS
    conda = [one / "bin" for one in [Path(sys.base_prefix)] if (one / "conda-meta").is_dir()]
    for folder in [None, *conda] if chosen else [*conda, None]:
        for name in names:
            if found := shutil.which(name, path=folder):
                return [found, *chosen[1:]]
    missing = f"the C++ compiler {chosen[0]!r} was not" if chosen else "no C++ compiler was"
    raise Error(f"{missing} found. {_GET_A_COMPILER}")


def _with_manifest(source: str, name: str | None) -> str:
    code = re.sub(
        r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/',
        lambda match: match[1] or " ",
        source,
        flags=re.DOTALL,
    )
    if re.search(r"\bIRONPICKLE_PLUGIN\s*\(", code):
        return source
    first_type = re.search(r"\bIRONPICKLE_(?:TYPE|FIELDS)\s*\(\s*([^\s,()]+)", code)
    name = name or (first_type[1] if first_type else "plugin")
    if "\0" in name:
        raise ValueError(f"{name!r} cannot name a plugin. Leave out the null character.")
    literal = "".join(f"\\{byte:03o}" for byte in name.encode())
    return f'{source}\n\nIRONPICKLE_PLUGIN("{literal}");\n'


def _build(command: list[str], plan: list[str], scratch: Path) -> tuple[str, Stamps | None]:
    """The compiler's messages, and the inputs. Those are None if one has changed meanwhile."""
    (scratch / "started").write_text("now")  # Files have a coarser clock than `time` has.
    started = (scratch / "started").stat().st_ctime_ns
    result = subprocess.run([*command, *inputs.LIST_HEADERS], capture_output=True)
    messages = result.stderr.decode(errors="replace").replace(f"{scratch}/", "").strip()
    messages = _OWN_EXCERPTS.sub(r"\1", messages)
    if result.returncode != 0:
        remedy = f"\nIt is too old. {_GET_A_COMPILER}" if "-std=c++2a" in messages else ""
        raise Error(f"the C++ source did not compile:\n{messages}{remedy}")
    read = inputs.inputs_of(plan, os.fsdecode(result.stdout))
    stamps = inputs.stamps_of(path for path in read if str(scratch) not in path)
    is_settled = all(stamp[0] <= started for stamp in stamps.values() if stamp)
    return messages, stamps if is_settled else None


def _prelude(
    compiler: list[str], cache: Path, flags: list[str], scratch: Path
) -> tuple[Path, Stamps]:
    """The header to include first. It is precompiled, unless a flag could change its meaning.

    A build lists nothing that a precompiled header has read, so this returns those inputs too.
    """
    plain, built = scratch / "prelude.hpp", scratch / "prelude.gch"
    plain.write_text(_PRELUDE)
    if all(
        flag.startswith(("-I", "-L", "-l", "-Wl,")) or not flag.startswith("-") for flag in flags
    ):
        command = [*compiler, "-x", "c++-header", "-o", str(built)]
        plan = inputs.plan_of([*command, str(plain)], scratch)
        # The plan of clang++ names the current folder, which does not matter here.
        key = _key_of([word for word in plan if "-compilation-dir" not in word])
        header, precompiled = cache / f"prelude-{key}.hpp", cache / f"prelude-{key}.hpp.gch"
        with contextlib.suppress(OSError, Error):
            if not header.exists():
                _native.publish(header, _PRELUDE.encode())
            if (stamps := _recorded_inputs(precompiled)) is not None:
                return header, stamps
            if (stamps := _build([*command, str(header)], plan, scratch)[1]) is not None:
                _store(built, precompiled, stamps)
                return header, stamps
    return plain, {}


@contextlib.contextmanager
def _cache() -> Iterator[Path]:
    if folder := _native.cache_folder():
        yield folder
    else:
        with tempfile.TemporaryDirectory() as temporary:
            yield Path(temporary)


def _key_of(plan: list[str], *more: str) -> str:
    parts = [plan, inputs.stamps_of(inputs.programs_in(plan)), *more]
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=20).hexdigest()


def _store(built: Path, place: Path, stamps: Stamps) -> None:
    _native.publish(place, built.read_bytes())
    record = [_start_of(built), inputs.stamps_of([str(place)]), stamps]
    _native.publish(place.with_suffix(".json"), json.dumps(record).encode())


def _recorded_inputs(place: Path) -> Stamps | None:
    """None unless the build and all its inputs are as they were."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        start, own, stamps = json.loads(place.with_suffix(".json").read_bytes())
        if start == _start_of(place) and own | stamps == inputs.stamps_of([str(place), *stamps]):
            return dict(stamps)
    return None


def _start_of(build: Path) -> int:
    """It has the build id, which tells ours from one that another process has stored meanwhile."""
    with build.open("rb") as file:
        return zlib.crc32(file.read(1 << 16))
