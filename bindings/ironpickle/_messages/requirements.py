r"""What the load of a message must import, with the distributions that provide it on the sender.

It is one text, with a word for each package. One that is the user's own has no distribution:

    helpers sklearn:scikit-learn:1.9.1 torch:torch:2.13.0+cpu

A file has that text as a note. A pickle has it on its first line, which an unpickler pushes and
pops, so that it can be read before anything runs and a stock unpickler ignores it. No pickler
escapes `!` as this line's marker does.
"""

import functools
import pickle
import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from ironpickle._base import distributions
from ironpickle._reducing.session import Session

_MARKER = rb"V\u0021 "
_END = b"\n" + pickle.POP
# The text may be hostile, and what it holds ends up in a command that users copy.
_WORD = re.compile(r"(\w+(?:\.\w+)*)(?::([A-Za-z0-9][-.A-Za-z0-9_]*):([-.+!A-Za-z0-9_]*))?")
_PUBLIC_VERSION = re.compile(r"(\d+!)?\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?")
# Whoever can read the text has these.
_ALWAYS_THERE = {"__main__", "__mp_main__", "__worker__", "cloudpickle", "ironpickle"}


class Requirement(NamedTuple):
    module: str
    distribution: str = ""
    version: str = ""


def of_modules(modules: Iterable[str]) -> list[Requirement]:
    """As this process has them. They are sorted, so that equal values give equal bytes."""
    words = set()
    for module in modules:
        if module.partition(".")[0] in _ALWAYS_THERE:
            continue
        if provided := distributions.provider_of(module):
            package, owner = provided
            choices = [(package, *owner[:2]), (package, owner.name, "")] if owner else []
            words.add(next(filter(_WORD.fullmatch, map(":".join, choices)), package))
    return parse(" ".join(sorted(words)))


def as_text(needed: Iterable[Requirement]) -> str:
    return " ".join(":".join(one) if one.distribution else one.module for one in needed)


def parse(text: str | bytes) -> list[Requirement]:
    """A word of any other form is left out."""
    words = (text if isinstance(text, str) else text.decode(errors="replace")).split(" ")
    return [Requirement(*found.groups("")) for found in map(_WORD.fullmatch, words) if found]


def versions_in(needed: Iterable[Requirement]) -> dict[str, str]:
    """By distribution, in the order of their names."""
    pairs = [(one.distribution, one.version) for one in needed if one.distribution]
    return dict(sorted(pairs, key=lambda pair: pair[0].lower()))


def install_line(needed: Iterable[Requirement]) -> str:
    """An index has no local versions, such as `+cpu`. A name with a dot might be a file to pip."""
    words = []
    for name, version in versions_in(needed).items():
        public = version.partition("+")[0]
        pin = f"=={public}" if _PUBLIC_VERSION.fullmatch(public) else ""
        words.append(name.replace(".", "-") + pin)
    return shlex.join(["pip", "install", *words])


def line_for(session: Session) -> bytes:
    """Empty if the load imports only what every receiver has."""
    return _line_for(frozenset(session.manifest.required_imports()))


@functools.lru_cache(1024)
def _line_for(modules: frozenset[str]) -> bytes:
    text = as_text(of_modules(modules))
    return _MARKER + text.encode() + _END if text else b""


def add_to_bare(session: Session) -> None:
    """For a message that has no container. Like its checksum's line, this repeats the protocol."""
    if line := line_for(session):
        protocol = session.destination.protocol
        session.file.prepend(pickle.PROTO + bytes([protocol]) + line if protocol >= 2 else line)
