"""What a plugin keeps of its source and its flags, so that it can be read and built again.

Both travel, so they lose the comments, the blocks under `#if 0`, and the folders of the sender.
Each line keeps its number. docs/format.md describes the two sections.
"""

import json
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from ironpickle._compiled import toolchain
from ironpickle._compiled.tokens import TOKEN
from ironpickle._objects.plugin_source import RECIPE, SOURCE

_FOLDER_OPTION = re.compile(r"-[ILB]|-i(system|quote|dirafter)|--sysroot|-Wl,-(-?rpath|R|L)")
# A path that does not stay inside the folder in which it is looked for.
_OUTSIDE = re.compile(r"^[/~]|(^|/)\.\./")
_PATH_IN_FLAG = re.compile(r"""(?<=[=,"'@])(?:~|\.\.?)?/[^,"'=]*""")


def public_source(source: str) -> str:
    source = source.replace("\r\n", "\n")
    return _without_folders(_without_unused_blocks(_without_comments(source)))


def _without_comments(source: str) -> str:
    is_in_directive = False

    def kept(token: re.Match[str]) -> str:
        nonlocal is_in_directive
        if token["directive"] or token["newline"]:
            is_in_directive = bool(token["directive"])
        if not token["comment"]:
            return token[0]
        # A directive goes on through a comment's line ends.
        lines = (" \\\n" if is_in_directive else "\n") * token[0].count("\n")
        return lines or ("" if source[token.end() : token.end() + 1] in "\n" else " ")

    return TOKEN.sub(kept, source)


def _without_unused_blocks(source: str) -> str:
    pieces, copied, depth = [], 0, 0
    for token in TOKEN.finditer(source):
        command = token["command"] or ""
        if not depth:
            if command == "if" and (zero := re.compile(r"\s+0\s*?\n").match(source, token.end())):
                pieces.append(source[copied : zero.end()])
                copied, depth = zero.end(), 1
        elif command.startswith("if"):
            depth += 1
        elif command == "endif" or (depth == 1 and command.startswith("el")):
            depth -= 1
            if not depth:
                pieces.append("\n" * source.count("\n", copied, token.start()))
                copied = token.start()
    return "".join([*pieces, source[copied:]])


def _without_folders(source: str) -> str:
    """Of the files that directives name. A string in the code is data, and is in the build too."""
    included = re.findall(r"#\s*include\s+(\w+)", source)

    def shortened(directive: re.Match[str]) -> str:
        if directive["command"] == "define" and directive["first"] not in included:
            return directive[0]
        return re.sub(r'(?<=["<])[^"<>\n]+(?=[">])', lambda it: _file_name(it[0]), directive[0])

    line = re.compile(r"#[ \t]*(?P<command>\w*)[ \t]*(?P<first>\w*)(?:\\\n|[^\n])*")
    pieces, copied = [], 0
    for token in TOKEN.finditer(source):
        if token["directive"] and token.start() >= copied:
            directive = line.match(source, token.start())
            assert directive
            pieces += [source[copied : token.start()], shortened(directive)]
            copied = directive.end()
    return "".join([*pieces, source[copied:]])


def _file_name(path: str) -> str:
    return PurePath(path).name if _OUTSIDE.search(path) else path


def public_flags(flags: list[str]) -> Iterator[str]:
    for option in toolchain.options_in(flags):
        if not _FOLDER_OPTION.match(option[0]):
            for word in option:
                is_file = not word.startswith("-") and option[0] != "-D"
                short = _PATH_IN_FLAG.sub(lambda it: PurePath(it[0]).name, word)
                yield PurePath(short).name if is_file else re.sub(r"^(-\w+)/.*/", r"\1", short)


def sections_of(source: str, recipe: dict[str, Any]) -> dict[str, bytes]:
    return {
        SOURCE: public_source(source).encode(errors="surrogateescape"),
        RECIPE: json.dumps(recipe, separators=(",", ":"), sort_keys=True).encode(),
    }
