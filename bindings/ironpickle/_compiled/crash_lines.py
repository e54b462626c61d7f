"""Makes the table by which `core/crash/report.hpp` names the function and the line of a crash.

Debug information is many times the size of the code, and is full of the sender's paths. So it is
read once, here, by binutils, and the plugin keeps only the text for the addresses that come from
the user's own lines. A function that was inlined has its callers in that text too.
"""

import itertools
import re
import struct
import subprocess
from pathlib import Path

from ironpickle._base.display import printable
from ironpickle._compiled import toolchain
from ironpickle._compiled.texts import Text

SECTION = ".ironpickle.lines"

_ROW = re.compile(r"^(\S[^\n]*?) +(\d+|-) +0x([0-9a-f]+)", re.MULTILINE)
_FRAME = re.compile(r"^(.*)\n(.*):(\d+|\?).*\n", re.MULTILINE)
_NOISE = re.compile(r" ?\[(abi:|clone )[^\]]*\]| at [^()]*:\d+(?=\))|__cxx11::")
# A function of ours, or one that our macros have written into the user's lines.
_OURS = re.compile(r"(^|[ :])(ironpickle(::|_)|Ironpickle)|^_FUN$")
_LONGEST = 100


def table_of(library: Path, files: dict[str, Text], compiler: list[str]) -> bytes:
    """Empty without binutils."""
    readelf, addr2line = (toolchain.find_tool(name, *compiler) for name in ("readelf", "addr2line"))
    if not readelf or not addr2line:
        return b""
    starts, ends = _addresses(_output_of([readelf, "-W", "-wL", str(library)]), files)
    asked = "".join(f"{address:x}\n" for address in sorted(starts))
    answers = _output_of([addr2line, "-aifC", "-e", str(library)], asked)
    texts = dict.fromkeys(ends, "")
    for answer in re.split(r"^0x", answers, flags=re.MULTILINE)[1:]:
        address, _, frames = answer.partition("\n")
        texts[int(address, 16)] = _text_of(_FRAME.findall(frames), files)
    return _encoded(texts)


def _output_of(command: list[str], given: str = "") -> str:
    printed = subprocess.run(command, input=given.encode(), capture_output=True).stdout
    return printed.decode(errors="replace")


def _addresses(listing: str, files: dict[str, Text]) -> tuple[set[int], set[int]]:
    """In each function that has some of the user's code: where a line starts, and where it ends."""
    starts, ends, function = set(), set(), []
    is_wanted = False
    for file, line, address in _ROW.findall(listing):
        if line != "-":
            function.append(int(address, 16))
            is_wanted |= file in files
            continue
        # The lines of a function that the linker has dropped start at 0, which readelf shows as 0.
        if is_wanted and function[0] > 0x200:
            starts.update(function)
            ends.add(int(address, 16))
        function, is_wanted = [], False
    return starts, ends


def _text_of(frames: list[tuple[str, str, str]], files: dict[str, Text]) -> str:
    shown = []
    for function, path, number in frames:
        file = files.get(path.rpartition("/")[2])
        # The optimiser gives no line to an instruction that it has merged from several.
        line = 0 if number == "?" else int(number)
        if not file or line > len(file.public_lines):
            continue
        code, name = file.public_lines[line - 1].strip() if line else "", _NOISE.sub("", function)
        if _OURS.search(re.split(r"[<(]", name)[0]) or code.startswith("IRONPICKLE_"):
            continue
        if name.startswith(("__static_initialization", "__cxx_global_var", "_GLOBAL__")):
            name = "the initialiser of a global"
        title = printable(file.title)
        place = f"line {line} of {title}\n    {_short(code)}" if line else f"in {title}"
        shown.append(f"  {_short(name)}, {place}\n")
    # A destructor has two bodies, of which one calls the other.
    return "".join(dict.fromkeys(shown))


def _short(text: str) -> str:
    return printable(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}...")


def _encoded(texts: dict[int, str]) -> bytes:
    runs = itertools.groupby(sorted(texts.items()), key=lambda row: row[1])
    rows = [next(run) for _, run in runs]
    strings, starts = b"", {"": 0}
    for _, text in rows:
        if text not in starts:
            starts[text] = 4 + 8 * len(rows) + len(strings)
            strings += text.encode() + b"\0"
    words = [len(rows), *(word for address, text in rows for word in (address, starts[text]))]
    return struct.pack(f"<{len(words)}I", *words) + strings
