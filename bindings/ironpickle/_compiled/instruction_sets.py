"""The instruction sets that a source asks for, by flags or by `#pragma GCC target`.

Our header records those of the flags (`ironpickle/reflect/needs.hpp`). It cannot see a pragma, so
the sender adds a note for that. A receiver that compiles the source again takes both out, and asks
for each of the recorded sets that its own process has. It never passes on `-march=native`: under an
emulator, the compiler runs on another CPU than the process does.
"""

import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence

from ironpickle import _native
from ironpickle._compiled import tokens, toolchain
from ironpickle._compiled.building import Builder

_PRAGMA = re.compile(
    r"^[ \t]*#[ \t]*pragma[ \t]+GCC[ \t]+(target|push_options|pop_options|reset_options)\b"
    r"((?:\\\n|.)*)",
    re.MULTILINE,
)
_ASKS_THE_CPU = re.compile(r'__builtin_cpu_|cpuid|getauxval|ifunc|target_clones|"default"')
_FROM_SYSTEM_HEADER = re.compile(r'^# \d+ ".*"(?: [12])? 3.*\n(?:(?!# \d+ ").*\n)*', re.MULTILINE)
# Options of one architecture that name no instruction set. All others that begin with -m go.
_NOT_A_SET = re.compile(
    r"-m(fpmath=|prefer-|recip|(no-)?(daz-ftz|ieee-fp|ms-bitfields|strict-align|red-zone)|cmodel="
    r"|tls-|asm=|long-double-|branch-protection=)"
)
_X86, _ARM = "x86-64", "AArch64"


def _binding_pragmas(text: str) -> list[re.Match[str]]:
    """Those under which code surely runs. A source that asks the CPU may have some that end."""
    pragmas: list[re.Match[str]] = []
    levels: list[list[re.Match[str]]] = [[]]
    for one in _PRAGMA.finditer(text):
        if one[1] == "target":
            pragmas.append(one)
            levels[-1].append(one)
        elif one[1] == "push_options":
            levels.append([])
        elif one[1] == "pop_options" and len(levels) > 1:
            levels.pop()
        else:
            levels[-1].clear()
    return [one for level in levels for one in level] if _ASKS_THE_CPU.search(text) else pragmas


def last_note(builder: Builder, source: str, texts: Iterable[str]) -> str:
    """C++ for the end of a source, where it also sees a Python.h that came after our header."""
    sets = "IRONPICKLE_DETAIL_SETS"
    if any(map(_PRAGMA.search, texts)):
        expanded = builder.preprocess(source).decode(errors="replace")
        pragmas = _binding_pragmas(_FROM_SYSTEM_HEADER.sub("", expanded))
        targets = [word for one in pragmas for word in re.findall(r'[^\s",()\\]+', one[2])]
        sets = (targets and _sets_under(builder, targets)) or sets
    return f"\n\n;IRONPICKLE_DETAIL_NEEDS(ironpickle_needs_of_source, true, {sets});\n"


def _sets_under(builder: Builder, targets: list[str]) -> str:
    """What the header's macro would be with the pragmas as flags. clang++ ignores those pragmas."""
    flags = [f"-march=armv8-a{one}" if one[0] == "+" else f"-m{one}" for one in targets]
    macros = [word for one in toolchain.options_in(builder.flags) if "-D" in one[0] for word in one]
    asked = "#include <ironpickle/reflect/needs.hpp>\n#ifndef __clang__\n@IRONPICKLE_DETAIL_SETS\n"
    kept = [one for one in flags if not one.startswith("-mno-")]
    printed = _preprocessed([*builder.compiler, *macros, *kept], f"{asked}#endif\n")
    return (printed or "").partition("\n@")[2].strip()


def without_pragmas(source: str) -> str:
    for one in _binding_pragmas(source):
        source = source[: one.start()] + tokens.blank(one[0]) + source[one.end() :]
    return source


def flags_for_this_cpu(flags: list[str], architecture: str, needed: Sequence[str]) -> list[str]:
    """From those of a build for that architecture, which needs those sets."""
    ours, usable = _native.this_cpu()
    options = list(toolchain.options_in(flags))
    is_same = architecture == ours
    kept = [one for one in options if not _is_for_cpu(one[0], is_same)]
    if is_same:
        first, sets = [], [one for one in needed if one in usable]
    else:
        # A plain `char` keeps its meaning.
        first = ["-fsigned-char" if architecture == _X86 else "-funsigned-char"]
        sets = usable if {"-march=native", "-mcpu=native"} & {*flags} else []
    last = _options_for(ours, sets) if sets or needed or kept != options else []
    return [*first, *(word for one in kept for word in one), *last]


def _is_for_cpu(flag: str, is_same_architecture: bool) -> bool:
    if not flag.startswith("-m") or flag == "-mllvm":
        return flag.startswith("-fcf-protection") and not is_same_architecture
    return not (is_same_architecture and _NOT_A_SET.match(flag))


def _options_for(architecture: str, sets: Sequence[str]) -> list[str]:
    """Without the sets that are newer than this compiler."""

    def options(names: Iterable[str]) -> Iterator[str]:
        if architecture == _ARM:
            yield "+".join(["-march=armv8-a", *names])
        elif architecture == _X86:
            yield from ("-march=x86-64", *(f"-m{name}" for name in names))

    def are_known(*names: str) -> bool:
        return _preprocessed([*toolchain.find_compiler(), *options(names)], "") is not None

    return [*options(sets if are_known(*sets) else filter(are_known, sets))]


def _preprocessed(command: list[str], text: str) -> str | None:
    command = [*command, "-E", "-P", "-x", "c++", "-"]
    result = subprocess.run(command, input=text.encode(), capture_output=True)
    return result.stdout.decode(errors="replace") if result.returncode == 0 else None
