"""Describes what can be called: see `include/ironpickle/found/calls.hpp`."""

import dataclasses
import re
from collections.abc import Iterator

from ironpickle._compiled.found.parts import Class, Function, Parameter
from ironpickle._compiled.found.pieces import DETAIL, Piece, boolean

# By the number of parameters. Python would take `[]` for a sequence that ends with an IndexError,
# and would ask `==` about objects of any type.
_OPERATORS = {
    ("operator+", 1): "__add__",
    ("operator-", 1): "__sub__",
    ("operator*", 1): "__mul__",
    ("operator/", 1): "__truediv__",
    ("operator-", 0): "__neg__",
}
_UNCALLABLE = {"delete", "...", "consteval"}


def _function_type(parameters: list[Parameter]) -> str:
    return f"void({', '.join(one.declaration for one in parameters)})"


def _is_inert(default: str | None) -> bool:
    """Whether it can be evaluated for a signature, where nobody expects it to do anything."""
    if default is None:
        return False
    return not re.search(r'\(|\bnew\b|\+\+|--|=|R"', re.sub(r'"(?:\\.|[^"\\])*"', '""', default))


def _name_of(parameter: Parameter, index: int) -> str:
    name = f'"{parameter.name or f"arg{index}"}"'
    if not _is_inert(parameter.default):
        return name
    value = f"[](auto ip_as) -> typename decltype(ip_as)::type {{ return {parameter.default}; }}"
    return f"IpFound::template arg<{_function_type([parameter])}>({name}, {value})"


def _items(function: Function, start: str, label: str) -> Iterator[Piece]:
    """`start` is each item's text up to its parameters.

    A default that the library cannot make needs one more item, which stops before its parameter.
    """
    parameters = function.parameters
    names = [_name_of(one, index) for index, one in enumerate(parameters)]
    counts = [index for index, one in enumerate(parameters) if one.default]
    for count in [len(parameters), *reversed(counts)]:
        pointer = f"::std::add_pointer_t<{_function_type(parameters[:count])}>()"
        item = f"{start}{', '.join([pointer, *names[:count]])})"
        if count != len(parameters) and _is_inert(parameters[count].default):
            item = f"IpFound::template unless_made<{_function_type([parameters[count]])}>({item})"
        yield Piece(item, "", f"Python cannot call {label}", is_call=True)


def _called(
    function: Function, name: str, subject: str, callee: str, label: str
) -> Iterator[Piece]:
    caller = f"IRONPICKLE_DETAIL_CALLER({callee})"
    if not function.words & _UNCALLABLE:
        start = f'IpFound::template method<__LINE__, {subject}>("{name}", {caller}, '
        yield from _items(function, start, label)


def overloads_of(name: str, overloads: list[Function]) -> Iterator[Piece]:
    """Of a free function, by its qualified name."""
    for one in overloads:
        yield from _called(one, name, "void", f"::{name}", name)


def methods_of(cls: Class) -> Iterator[Piece]:
    forwards = [one for one in cls.methods if one.name == "forward"]
    borrowed = [
        dataclasses.replace(one, access="public")
        for parent in cls.parents
        for one in parent.methods
        if one.name in cls.borrowed
    ]
    for method in [*cls.methods, *borrowed]:
        name = _OPERATORS.get((method.name, len(method.parameters)), method.name)
        name = "__call__" if name == "operator()" else name
        has_name = name.isidentifier() and not re.fullmatch("operator(new|delete|co_await)", name)
        # Its base offers that one, which spares each layer the time to compile it.
        is_inherited = forwards == [method] and "override" in method.words
        if method.access != "public" or not method.is_defined or not has_name or is_inherited:
            continue
        subject, callee = "IronpickleSelf", f"ip_self.{method.name}"
        if "static" in method.words:
            subject, callee = "void", f"IronpickleSelf::{method.name}"
        elif "const" in method.words:
            subject = "const IronpickleSelf"
        yield from _called(method, name, subject, callee, f"{cls.qualified}::{method.name}")


def _constructors(cls: Class) -> Iterator[Function]:
    """With those that it inherits, and without those that copy or move."""
    own = re.compile(rf"(const\s+)?{re.escape(cls.own_name)}\b(<.*>)?\s*(const\s*)?&")
    for one in cls.constructors:
        if len(one.parameters) != 1 or not own.match(one.parameters[0].declaration):
            yield one
    for parent in cls.parents:
        if parent.own_name in cls.constructor_donors:
            yield from _constructors(parent)


def constructors_of(cls: Class) -> Iterator[Piece]:
    is_interface = any("0" in one.words for one in cls.methods)
    for one in _constructors(cls):
        is_open = one.access == "public" or (is_interface and one.access == "protected")
        if is_open and one.parameters and one.is_defined and not one.words & _UNCALLABLE:
            yield from _items(one, "IpFound::init(", f"a constructor of {cls.qualified}")
    if cls.members and not (cls.has_constructor or cls.bases):
        types = ", ".join(f"decltype(IronpickleSelf::{one.name})" for one in cls.members)
        names = ", ".join(f'"{one.name}"' for one in cls.members)
        item = f"IpFound::template init_aggregate<IronpickleSelf, {types}>({names})"
        yield Piece(item, "", is_call=True)


def virtuals_of(cls: Class) -> Iterator[Piece]:
    """An override is its base's to list, unless that could not reach it."""
    inherited = {
        (one.name, len(one.parameters))
        for ancestor in cls.ancestors
        for one in ancestor.methods
        if "virtual" in one.words
    }
    entries: list[str] = []
    for one in [] if cls.is_final else cls.methods:
        is_new = "virtual" in one.words and not one.words & {"override", "final"}
        is_hidden = one.access == "private" and (one.name, len(one.parameters)) in inherited
        has_name = one.name.isidentifier() or one.name == "operator()"
        if (is_new or is_hidden) and has_name and not one.words & {"&", "&&", *_UNCALLABLE}:
            entry = f"IronpickleVirtual{len(entries)}"
            entries.append(entry)
            taking = f"{boolean('const' in one.words)}, {_function_type(one.parameters)}"
            yield Piece(
                f"IRONPICKLE_DETAIL_ENTRY({entry}, {one.name}, {DETAIL}Taking<{taking}>)",
                f"struct {entry} {{}};",
                f"Python cannot override {cls.qualified}::{one.name}",
                is_call=True,
            )
    yield listing_of_virtuals(entries)


def listing_of_virtuals(entries: list[str]) -> Piece:
    return Piece(
        "template <class IpFound> static constexpr auto ironpickle_virtuals() "
        f"{{ return IpFound::template virtuals<{', '.join(['IronpickleSelf', *entries])}>(); }}"
    )
