"""What a plugin keeps of its source and its flags, so that it can be read and built again.

Both travel, so they lose the comments, the blocks under `#if 0`, and the folders of the sender.
Each line keeps its number. docs/format.md describes the two sections.

A new build must not differ from the sender's without a word. So the recipe names each macro that
has lost a path, and has a hash of each of the user's own headers, which do not travel.
"""

import hashlib
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from ironpickle._base.errors import Error
from ironpickle._compiled import toolchain
from ironpickle._compiled.tokens import TOKEN
from ironpickle._objects.plugin_source import RECIPE, SOURCE

_FOLDER_OPTION = re.compile(r"-[ILB]|-i(system|quote|dirafter)|--sysroot|-Wl,-(-?rpath|R|L)")
_SYSTEM_HEADERS = re.compile(r"(-I|-isystem|-idirafter)/usr(/local)?/include(/[\w+-][\w.+-]*)*/?")
_QUOTED_INCLUDE = re.compile(r'#\s*include\s*"(?:[^"\n]*/)?([^"\n/]+)"')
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
        if _SYSTEM_HEADERS.fullmatch("".join(option)):
            yield from option
        elif not _FOLDER_OPTION.match(option[0]):
            for word in option:
                is_file = not word.startswith("-") and option[0] != "-D"
                short = _PATH_IN_FLAG.sub(lambda it: PurePath(it[0]).name, word)
                yield PurePath(short).name if is_file else re.sub(r"^(-\w+)/.*/", r"\1", short)


def sections_of(
    source: str, flags: list[str], read: Iterable[str], recipe: dict[str, Any]
) -> dict[str, bytes]:
    """`read` has the paths of the build's inputs."""
    public = [*public_flags(flags)]
    macros = [one for one in toolchain.options_in(flags) if one[0].startswith("-D")]
    shortened = ["".join(one)[2:] for one in macros if [*public_flags([*one])] != [*one]]
    headers = _own_headers(source, recipe, public, read)
    checks = {
        "shortened": [one.partition("=")[0] for one in shortened],
        "headers": {_short_hash(name): sorted(hashes) for name, hashes in headers.items()},
    }
    recipe = recipe | {"flags": public} | {key: value for key, value in checks.items() if value}
    return {
        SOURCE: public_source(source).encode(errors="surrogateescape"),
        RECIPE: json.dumps(recipe, separators=(",", ":"), sort_keys=True).encode(),
    }


def require_same_headers(source: str, recipe: dict[str, Any], read: Iterable[str] | None) -> None:
    """For a receiver's build, which has read those files, or None if one changed meanwhile."""
    if not (theirs := recipe.get("headers")):
        return
    if read is None:
        raise Error("one of its headers changed while the compiler ran. Load it again.")
    for name, hashes in _own_headers(source, recipe, recipe["flags"], read).items():
        if hashes.isdisjoint(theirs.get(_short_hash(name), hashes)):
            raise Error(f"the {name!r} here differs from the sender's. Copy the sender's here.")


def _own_headers(
    source: str, recipe: dict[str, Any], flags: list[str], read: Iterable[str]
) -> dict[str, set[str]]:
    """The names that quoted includes or the flags lead to, each with its files' hashes."""
    text = "\n".join([source, *recipe.get("cell", {}).get("imports", ())])
    named = (one.lstrip("@") for one in flags if not re.search(r"^-|\.(so[.\d]*|a|o)$", one))
    waiting = [*_QUOTED_INCLUDE.findall(text), *named]
    folders = ["/usr", "/usr/local", sys.prefix, sys.base_prefix, toolchain.PREFIX]
    installed = tuple(f"{one}/include/" for one in folders)
    paths = [one for one in read if not one.startswith(installed)] if waiting else []
    found: dict[str, set[str]] = {}
    for name in waiting:
        if name in found:
            continue
        for file in (Path(one) for one in paths if one == name or one.endswith(f"/{name}")):
            if file.is_file():
                code = _without_comments(file.read_text(errors="replace"))
                found.setdefault(name, set()).add(_short_hash(" ".join(code.split())))
                waiting += _QUOTED_INCLUDE.findall(code)
    return found


def _short_hash(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
