"""The flags of a cell that is compiled with the text of earlier ones."""

import re
from collections.abc import Iterable, Iterator

from ironpickle._base.errors import Error
from ironpickle._compiled import tokens, toolchain
from ironpickle._compiled.cells.definitions import Cell

# These change neither what a text means nor what it links.
_OWN = re.compile(r"-O(?!fast)|-g|-W(?!l,)|-w$")
_FOR_HEADERS = re.compile(r"-I|-i(system|quote|dirafter)")
_FOR_LIBRARIES = re.compile(r"-[Ll]|-Wl,-rpath")
_FOR_CPU = re.compile(r"-m(?!tune=|llvm)")
# With these, a type's size or alignment can depend on the instruction sets.
_DEPENDS_ON_CPU = re.compile(r"__(AVX|SS+E|FMA|F16C|AMX|ARM_)\w*|Eigen|xsimd|native_simd")


def inherited(flags: list[str], earlier: list[Cell]) -> list[str]:
    """Theirs, and then its own. Raises Error if a macro would change an earlier cell's meaning."""
    options = [one for cell in earlier for one in _options(cell.flags) if not _OWN.match(one[0])]
    options += toolchain.options_in(flags)
    macros = dict(_macros(options))
    for cell in earlier:
        own, words = dict(_macros(_options(cell.flags))), tokens.words_in(cell.source)
        for name, value in macros.items():
            if own.get(name) != value and (name in words or name in own):
                before = f"as {own[name]}" if name in own else "not defined"
                raise Error(
                    f"cannot use {cell.label} here: it was compiled with the macro {name} "
                    f"{before}, and here that is {value}. Give both cells the same -D{name}."
                )
    # Linker options, such as --whole-archive, mean something each time.
    kept = (one for i, one in enumerate(options) if one[0][:4] == "-Wl," or one not in options[:i])
    return [word for one in kept for word in one]


def require_same_cpus(cell: Cell, earlier: list[Cell]) -> None:
    """Raises Error if the two might lay an earlier cell's types out differently."""
    for one in earlier:
        if _cpus_of(one) == _cpus_of(cell):
            continue
        words = tokens.words_in("\n".join([*one.imports, one.source]))
        if word := min(filter(_DEPENDS_ON_CPU.fullmatch, words), default=""):
            raise Error(
                f"cannot use {one.label} here: it uses {word}, so its types may depend on the CPU, "
                "and it was compiled for another. Give both cells the same -m and --build options."
            )


def _cpus_of(cell: Cell) -> set[frozenset[str]]:
    """The options of each of its builds."""
    builds = ([*cell.flags, *more] for more in ((), *cell.variants))
    return {frozenset(filter(_FOR_CPU.match, flags)) for flags in builds}


def for_imports(cells: Iterable[Cell]) -> list[str]:
    """What the cells' #include lines need. A library is linked only if the new cell calls it."""
    options = list(dict.fromkeys(one for cell in cells for one in _options(cell.flags)))
    headers = [word for one in options if _FOR_HEADERS.match(one[0]) for word in one]
    libraries = [word for one in options if _FOR_LIBRARIES.match(one[0]) for word in one]
    return [*headers, "-Wl,--as-needed", *libraries] if libraries else headers


def _options(flags: list[str]) -> list[tuple[str, ...]]:
    return list(toolchain.options_in(flags))


def _macros(options: list[tuple[str, ...]]) -> Iterator[tuple[str, str]]:
    for option in map("".join, options):
        if option.startswith("-D"):
            name, equals, value = option[2:].partition("=")
            yield name, value if equals else "1"
