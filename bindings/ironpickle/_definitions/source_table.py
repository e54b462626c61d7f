"""The text of all the code that a container holds, which lets another version of Python load it.

The table stands before the pickles, which refer to its rows by their keys. The sender's version of
Python runs the bytecode, and only shows the text. Any other compiles the whole table first, so what
it cannot compile is refused before any of the message runs. docs/format.md has the bytes.
"""

import dataclasses
import functools
import hashlib
import importlib
import json
import re
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from ironpickle._base import display, versions
from ironpickle._base.errors import CorruptError, IncompatibleError
from ironpickle._definitions import compiling, received_source
from ironpickle._definitions.compiling import Context

_VERSION = sys.version_info[:2]
_MOST_NAMED = 10
# What another Python has in place of code that only computes an annotation, a bound or an alias.
_PLACEHOLDER = """\
def not_yet_defined(*_):
    {}
    raise NameError("it names something that was not defined when it was saved")
"""


def label_of(file: str, line: int, text: str) -> str:
    """The file's name on a receiver. Two builds of a file must not show each other's lines."""
    label = re.sub(r"^<|( #\w{12})?>$", "", file.rpartition("/")[2])
    if text:
        label += f" #{hashlib.blake2b(f'{line} {text}'.encode(), digest_size=6).hexdigest()}"
    return f"<{label}>"


@dataclasses.dataclass(slots=True)
class Row:
    """For one code object, with which it is kept. What is learnt of that later is added."""

    key: str
    text: str
    facts: dict[str, Any]
    encoded: bytes = b""

    def __post_init__(self) -> None:
        self.add()

    def add(self, **facts: Any) -> None:
        self.facts = self.facts | facts
        written = json.dumps(self.facts, separators=(",", ":"), sort_keys=True)
        self.encoded = f"{self.key}\0{written}\0{self.text}\0".encode()

    def add_proof(self, context: Context, **facts: Any) -> None:
        given = {name: one for name, one in context._asdict().items() if one}
        self.add(**given, proved=True, **facts)

    def excuse(self, code: types.CodeType) -> None:
        """The code only computes an annotation or the like, and so must not fail a load."""
        if "optional" not in self.facts:
            self.add(free=code.co_freevars, optional=True)


@functools.lru_cache(256)
def row_for_syntax(thing: str, since: tuple[int, int]) -> Row:
    """For what has no code, and is new in that version of Python."""
    return Row(f"{thing} {since}", "", {"qualname": thing, "since": since})


class Table:
    """On a receiver."""

    # If another Python has written it: the code by key, and what modules' own globals lack here.
    compiled: Mapping[str, types.CodeType] | None = None
    spare_globals: Mapping[str, dict[str, object]] = types.MappingProxyType({})
    _texts: dict[bytes, bytes] | None = None

    def __init__(self, rows: bytes) -> None:
        self._rows = rows

    def _fields(self) -> list[bytes]:
        return self._rows.split(b"\0")

    def text_of(self, key: str) -> str:
        if self._texts is None:
            fields = self._fields()
            self._texts = dict(zip(fields[::3], fields[2::3], strict=False))
        return self._texts.get(key.encode(errors="replace"), b"").decode(errors="replace")

    def compile(self, sender: str) -> None:
        """Raises one error that names all that this Python cannot run."""
        ours = "{}.{}".format(*_VERSION)
        if not self._rows:
            raise IncompatibleError(
                f"the data holds bytecode of Python {sender}, and this is Python {ours}. Load it "
                f"with Python {sender}. If you save it again there, any version can load it."
            )
        fields = self._fields()
        compiled, faults = {}, []
        spares: dict[str, dict[str, object]] = {}
        for key, written, text in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
            try:
                code, module, spare = _compiled_row(written, text)
            except _UnfitError as error:
                faults.append(str(error))
                continue
            if code:
                compiled[key.decode()] = code
            if spare:
                spares.setdefault(module, {}).update(spare)
        if faults:
            raise _refusal(sender, ours, [*dict.fromkeys(faults)])
        self.compiled, self.spare_globals = compiled, spares


NONE = Table(b"")


def is_placeholder(evaluator: object) -> bool:
    return type(evaluator) is types.FunctionType and evaluator.__code__.co_filename.startswith(
        "<placeholder #"
    )


class _UnfitError(Exception):
    pass


def _refusal(sender: str, ours: str, faults: list[str]) -> IncompatibleError:
    lines = [f"  {display.printable(one)}" for one in faults[:_MOST_NAMED]]
    if more := faults[_MOST_NAMED:]:
        lines.append(f"  and {len(more)} more")
    return IncompatibleError(
        f"the data was saved with Python {sender}, and this is Python {ours}, which cannot run:\n"
        + "\n".join(lines)
        + f"\nLoad it with Python {sender}. Or define these in a file or a notebook's cell, with "
        "what both versions have, and save it again."
    )


# A worker gets the same functions with task after task.
@functools.lru_cache(1024)
def _compiled_row(
    written: bytes, shown: bytes
) -> tuple[types.CodeType | None, str, dict[str, Any]]:
    try:
        facts = json.loads(written)
        context = Context(**{name: facts[name] for name in Context._fields if name in facts})
        text, file = facts.get("text") or shown.decode(), facts.get("file", "")
    except (ValueError, TypeError) as error:
        raise CorruptError("the data's table of sources is damaged. Save it again.") from error
    if since := facts.get("since"):
        if tuple(since) > _VERSION:
            raise _UnfitError("{}: it needs Python {}.{}.".format(context.qualname, *since))
        return None, "", {}
    name = f"{context.qualname} ({file}, line {context.line})"
    if facts.get("optional"):
        context, file = Context("not_yet_defined", free=_names_for(context.free)), "placeholder"
        text = _PLACEHOLDER.format(f"nonlocal {', '.join(context.free)}" if context.free else "")
        facts = {}
    elif not facts.get("proved"):
        cause = "differs from the code that runs" if text else "is missing, or was edited"
        raise _UnfitError(f"{name}: its source {cause}.")
    try:
        code = compiling.compiled(text, context, label_of(file, context.line, text))
    except compiling.UNCOMPILABLE as error:
        cause = getattr(error, "msg", None) or type(error).__name__
        raise _UnfitError(f"{name}: this version lacks its syntax ({cause}).") from None
    received_source.keep(text, code)
    module = facts.get("module", "")
    return code, module, _spare_globals(name, module, facts["reads"]) if module else {}


def _names_for(free: Iterable[str]) -> list[str]:
    """As many, in their sorted order. The compiler's own may not be identifiers."""
    return [f"_{number:05}" for number, _ in enumerate(free)]


def _spare_globals(name: str, module: str, reads: list[str]) -> dict[str, object]:
    """A function that the standard library has made runs with the globals of this Python's module.

    These are the ones that it reads, and that this version does not have or import.
    """
    spares: dict[str, object] = {}
    try:
        for one in sorted(set(reads) - vars(importlib.import_module(module)).keys()):
            if (module, one) in versions.EQUIVALENTS:
                spares[one] = versions.EQUIVALENTS[module, one]
            elif one in sys.stdlib_module_names:
                spares[one] = importlib.import_module(one)
            else:
                raise _UnfitError(f"{name}: it uses {module}.{one}, which this version lacks.")
    except ImportError as error:
        raise _UnfitError(f"{name}: it uses {error.name}, which this version lacks.") from None
    return spares
