"""Writes a plugin's namespace as a `.pyi` file, from the signatures of its members."""

import enum
import inspect
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ironpickle import _native
from ironpickle._objects import classes, signatures
from ironpickle._objects.layer import Layer
from ironpickle._objects.stub_names import Names, is_usable, marked

_FIRST_LINE = "# Written by `ironpickle stubs`.\n"
# C++ lets a member hide a base's of another type, and lets overloads overlap.
_SETTINGS = (
    '# mypy: disable-error-code="assignment, misc, overload-cannot-match, overload-overlap, '
    'override"\n'
)
_OF_THE_NAMESPACE = {"digest": "str", "libraries": "list[str]"}
# A call takes the overload that fits exactly, and a type checker the first that fits at all.
_WIDENING = ["bool", "int", "float", "complex", "Iterable", "ArrayLike", "Any"]
_INDENT = "    "

_Parameter = inspect.Parameter


def stub_of(namespace: classes.Namespace) -> str:
    public = {
        name: one
        for name, one in classes.classes_in(namespace).items()
        if name not in _OF_THE_NAMESPACE
    }
    names = Names(public | {name: name for name in _OF_THE_NAMESPACE})
    blocks = [[f"{name}: {marked(text)}" for name, text in _OF_THE_NAMESPACE.items()]]
    for name, one in public.items():
        if isinstance(one, type):
            names.of_class(one)
        if not is_usable(name):
            blocks.append([_left_out(name)])
        elif not isinstance(one, type):
            blocks.append(list(_function(name, signatures.overloads_of(one, names.of_class))))
    # The list grows as classes name others, such as those of another plugin.
    blocks[1:1] = [list(_class(cls, names)) for cls in names.classes]
    preamble, body = names.resolve("\n\n".join("\n".join(block) for block in blocks))
    return "".join(
        [_FIRST_LINE, _SETTINGS, "\n", *(f"{line}\n" for line in preamble), "\n", body, "\n"]
    )


def is_ours(file: Path) -> bool:
    return file.read_bytes().startswith(_FIRST_LINE.encode())


def _left_out(name: str) -> str:
    return f"# Only getattr reaches {name!a}."


def _class(cls: type, names: Names) -> Iterator[str]:
    if issubclass(cls, enum.Enum):
        bases, body = ["enum.IntEnum"], list(_enumerators(cls))
    elif issubclass(cls, classes.Object):
        bases, body = [names.of_class(base) for base in _bases(cls)], list(_body(cls, names))
    else:  # A pybind11 module binds it.
        bases, body = ["typing.Any"], []
    listed = f"({marked(', '.join(bases))})" if bases else ""
    yield f"class {names.defining(cls)}{listed}:"
    native = vars(cls)["__native_type__"]
    for line in [ascii(f"C++ type {native.name}."), *body]:
        yield _INDENT + line


def _bases(cls: type) -> Iterator[type]:
    for base in cls.__bases__:
        if base is classes.Object:
            continue
        is_ours = vars(base)["__native_type__"].name.startswith("ironpickle._")
        yield from _bases(base) if is_ours else [base]


def _enumerators(cls: type[enum.Enum]) -> Iterator[str]:
    for name, member in cls.__members__.items():
        yield f"{name} = {member.value:d}" if is_usable(name) else _left_out(name)


def _body(cls: Any, names: Names) -> Iterator[str]:
    constructors = signatures.overloads_of(cls, names.of_class)
    yield from _function("__init__", constructors, has_self=True)
    for name, member in _members(cls).items():
        names.members.add(name)
        is_abstract = ["abc.abstractmethod"] if name in cls.__abstractmethods__ else []
        if not is_usable(name) or name == "__init__":
            yield _left_out(name)
        elif isinstance(member, _native.Field):
            yield from _field(name, member, names)
        elif isinstance(member, _native.Function):
            overloads = signatures.overloads_of(member, names.of_class)
            yield from _function(name, overloads, ["staticmethod"])
        elif isinstance(member, _native.Method):
            overloads = signatures.overloads_of(member, names.of_class, with_self=False)
            yield from _function(name, overloads, is_abstract, has_self=True)
        else:  # A layer's `forward`, to which a subclass may give any signature.
            anything = marked("typing.Any")
            yield from (f"@{marked(one)}" for one in is_abstract)
            parameters = f"self, /, *inputs: {anything}, **keywords: {anything}"
            yield f"def {name}({parameters}) -> {anything}: ..."


def _members(cls: Any) -> dict[str, object]:
    """Its own, and the inherited ones that a type checker would get wrong.

    C++ implements a base's pure virtual with no new method in Python. And Layer's `train` gives way
    to that of another base.
    """
    own = [name for name in vars(cls) if name in vars(cls)["__native_members__"]]
    inherited = {name for base in cls.__bases__ for name in base.__abstractmethods__}
    changed = sorted(inherited ^ cls.__abstractmethods__)
    if issubclass(cls, Layer):
        declared = {
            name for base in cls.__mro__ for name in vars(base).get("__native_members__", ())
        }
        changed += sorted(declared & {"train", "eval", "training", "backward", "gradient_of"})
        changed += ["forward"] if "forward" in vars(cls) else []
    return {name: getattr(cls, name) for name in [*own, *changed]}


def _field(name: str, field: _native.Field, names: Names) -> Iterator[str]:
    read, taken = (
        marked(signatures.annotation_of(field, names.of_class, is_taken))
        for is_taken in (False, True)
    )
    if read == taken and not field.is_const:
        yield f"{name}: {read}"
        return
    yield from (f"@{marked('property')}", f"def {name}(self) -> {read}: ...")
    if not field.is_const:
        yield from (f"@{name}.setter", f"def {name}(self, value: {taken}) -> None: ...")


def _function(
    name: str,
    overloads: list[inspect.Signature],
    decorators: list[str] | None = None,
    has_self: bool = False,
) -> Iterator[str]:
    results: dict[str, dict[str, None]] = {}
    for overload in sorted(overloads, key=_width):
        for parameters in _writable(list(overload.parameters.values())):
            text = _parameter_list(parameters, has_self)
            returned = "None" if name == "__init__" else marked(overload.return_annotation)
            results.setdefault(text, {})[returned] = None
    for text, result in results.items():
        for decorator in ["typing.overload"] * (len(results) > 1) + (decorators or []):
            yield f"@{marked(decorator)}"
        yield f"def {name}({text}) -> {' | '.join(result)}: ..."


def _width(overload: inspect.Signature) -> int:
    words = [re.findall(r"\w+", one.annotation) for one in overload.parameters.values()]
    return sum(_WIDENING.index(word) for one in words for word in one if word in _WIDENING)


def _writable(parameters: list[inspect.Parameter]) -> Iterator[list[inspect.Parameter]]:
    """Python has no default before a parameter without one, unless that is given by its name."""
    is_needed = [one.default is one.empty for one in parameters]
    first_default = is_needed.index(False) if False in is_needed else len(parameters)
    late = [i for i, needed in enumerate(is_needed) if needed and i > first_default]
    if not late:
        yield parameters
        return
    yield [one.replace(default=one.empty) for one in parameters[: late[-1]]] + parameters[
        late[-1] :
    ]
    named = parameters[late[0] :]
    if all(one.kind is not one.POSITIONAL_ONLY and is_usable(one.name) for one in named):
        yield parameters[: late[0]] + [one.replace(kind=one.KEYWORD_ONLY) for one in named]


def _parameter_list(parameters: list[inspect.Parameter], has_self: bool) -> str:
    taken = {one.name for one in parameters}

    def unused(name: str) -> str:
        return unused(f"{name}_") if name in taken else name

    parts = [unused("self")] if has_self else []
    slash = star = None
    for i, one in enumerate(parameters):
        if one.kind is one.KEYWORD_ONLY and star is None:
            star = len(parts)
        name = one.name if is_usable(one.name) else unused(f"arg{i}")
        default = "" if one.default is one.empty else f" = {_literal(one.default)}"
        parts.append(f"{name}: {marked(one.annotation)}{default}")
        if one.kind is one.POSITIONAL_ONLY or name != one.name:
            slash = len(parts)
    for place, sign in (star, "*"), (slash, "/"):
        if place is not None:
            parts.insert(place, sign)
    return ", ".join(parts)


def _literal(value: object) -> str:
    is_finite = type(value) is float and math.isfinite(value)
    return ascii(value) if is_finite or type(value) in (type(None), bool, int, str) else "..."
