"""Writes the C++ that describes what was found: see `include/ironpickle/found/cell.hpp`."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ironpickle._compiled.found import calls
from ironpickle._compiled.found.blanks import (
    FINISHING,
    NO_BLANK,
    blank_of,
    guards_destructor,
    reading_the_object,
)
from ironpickle._compiled.found.parts import Class, Enum, Member, Outline, Scope, Shape, last_part
from ironpickle._compiled.found.pieces import DETAIL, Piece, boolean, literal

_UNSAVED = "IpFound::unsaved(::ironpickle::abi::Unsaved::"
_INSTANCES = (
    f"using IronpickleUses = {DETAIL}Uses<&{DETAIL}FoundInstance<IronpickleSelf>::registered>;"
)
_FUNCTION_PREFIX = "ironpickle._function."


@dataclass(eq=False)
class Description:
    """Of one class, enum or function."""

    name: str
    # What follows the source, at global scope.
    at_end: list[Piece]
    cls: Class | None = None
    # What goes before the closing brace of that class.
    inside: list[Piece] = field(default_factory=list)
    # Then the last piece registers it, and the others describe it.
    is_enum: bool = False


def descriptions_of(outline: Outline) -> Iterator[Description]:
    for enum in outline.enums:
        name = enum.scope.qualified(enum.name)
        function = Piece(f"template <class IpFound> {_enum_function(enum)}")
        at_end = [*_within(enum.scope, [function]), _registration(f"::{name}")]
        yield Description(name, at_end, is_enum=True)
    for cls in outline.classes:
        kinds = [
            *(f"::{cls.qualified}::{one.name}" for one in cls.enums),
            f"{cls.key} ::{cls.qualified}",
        ]
        # An instance of a template is registered when it is used.
        at_end = [] if cls.is_template else list(map(_registration, kinds))
        yield Description(cls.qualified, at_end, cls, _class(cls))
    for scope, own_name in outline.aliases:
        name = scope.qualified(own_name)
        item = Piece(f'IpFound::template alias<::{name}>("using {name}")')
        holder = _holder(scope, f"IronpickleAlias_{own_name}", f"using {name}", [item])
        yield Description(name, [_registration(f"::{name}"), *holder])
    for number, (scope, kind) in enumerate(outline.instances):
        alias = f"IronpickleInstance{number}"
        named = _within(scope, [Piece(f"using {alias} = {kind};")])
        yield Description(kind, [*named, _registration(f"::{scope.qualified(alias)}")])
    for (scope, own_name), overloads in outline.functions.items():
        name = scope.qualified(own_name)
        if items := list(calls.overloads_of(name, overloads)):
            yield Description(name, _holder(scope, f"IronpickleFunction_{own_name}", name, items))


def _class(cls: Class) -> list[Piece]:
    has_final = boolean(any("final" in one.words for one in cls.methods))
    remade = [one for one in reading_the_object(cls) if one.is_transient]
    items = [
        *map(_base, cls.bases),
        *map(_member, cls.members),
        *(_remaking(one)[1] for one in remade),
        *([Piece(FINISHING)] if guards_destructor(cls) else []),
        *(Piece(f"{_UNSAVED}unread, {literal(text)})") for text in cls.unread),
        *calls.constructors_of(cls),
        *calls.methods_of(cls),
        Piece(f"IpFound::template sealed<{', '.join([has_final, *cls.bases])}>()"),
    ]
    adds_members = bool(cls.members or cls.unread or cls.bases[1:]) and not cls.has_cereal_functions
    streams = any(one.has_stream_functions for one in (cls, *cls.ancestors))
    may_use_cereal = cls.has_cereal_functions or not streams
    return [
        _head(cls.own_name, cls.qualified, cls.bases, adds_members, may_use_cereal),
        *([] if cls.is_friendly else [Piece("IRONPICKLE_FRIEND;")]),
        *(Piece(f"template <class IpFound> friend {_enum_function(one)}", "") for one in cls.enums),
        *([Piece(_INSTANCES)] if cls.is_template else []),
        *(_remaking(one)[0] for one in remade),
        *blank_of(cls),
        *calls.virtuals_of(cls),
        *_listing(items),
    ]


def _holder(scope: Scope, own_name: str, name: str, items: list[Piece]) -> list[Piece]:
    """A class whose static methods Python shows as functions of the plugin."""
    pieces = [
        Piece(f"struct {own_name} {{"),
        _head(own_name, _FUNCTION_PREFIX + name, [], adds_members=False, may_use_cereal=False),
        Piece(NO_BLANK),
        calls.listing_of_virtuals([]),
        *_listing(items),
        Piece("};"),
    ]
    return [*_within(scope, pieces), _registration(f"::{scope.qualified(own_name)}")]


def _head(
    own_name: str, name: str, bases: list[str], adds_members: bool, may_use_cereal: bool
) -> Piece:
    return Piece(
        f"public: using IronpickleSelf = {own_name}; "
        f"using IronpickleBases = {DETAIL}Pack<{', '.join(bases)}>; "
        f'static constexpr const char* ironpickle_name = "{name}"; '
        f"static constexpr bool ironpickle_may_use_cereal = {boolean(may_use_cereal)}; "
        f"static constexpr bool ironpickle_adds_unserialized_members = {boolean(adds_members)};"
    )


def _listing(items: Iterable[Piece]) -> Iterator[Piece]:
    yield Piece(
        "template <class IpFound> static constexpr auto ironpickle_items() "
        f"{{ return IpFound::list({DETAIL}NoItem{{}}"
    )
    for item in items:
        otherwise = item.otherwise and f", {item.otherwise}"
        yield dataclasses.replace(item, text=f", {item.text}", otherwise=otherwise)
    yield Piece("); }")


def _base(base: str) -> Piece:
    kind, dots = base.removesuffix("..."), "..." * base.endswith("...")
    names = f"{literal(last_part(kind))}, {literal(kind.removeprefix('typename '))}"
    item = f"IpFound::template base<IronpickleSelf, {kind}>({names}){dots}"
    return Piece(item, f"{_UNSAVED}base, {names})")


def _member(member: Member) -> Piece:
    name = member.name
    kind = literal(f"{member.type} in a union" if member.shape is Shape.IN_UNION else member.type)
    refusal = f'{_UNSAVED}member, "{name}", {kind})'
    if member.is_transient:
        has_address = member.shape in (Shape.PLAIN, Shape.ARRAY)
        item = f"IpFound::transient(&IronpickleSelf::{name})"
        return Piece(item if has_address else f"{DETAIL}NoItem{{}}", "")
    if member.shape in (Shape.REFERENCE, Shape.IN_UNION):
        return Piece(refusal)
    if member.shape is Shape.BIT_FIELD:
        get = f"[](const auto& ip_self) {{ return ip_self.{name}; }}"
        put = f"[](auto& ip_self, auto ip_value) {{ ip_self.{name} = ip_value; }}"
        item = f'IpFound::template bit_field<IronpickleSelf>("{name}", {get}, {put})'
        return Piece(item, refusal)
    return Piece(f'IpFound::member("{name}", {kind}, &IronpickleSelf::{name})', refusal)


def _remaking(member: Member) -> tuple[Piece, Piece]:
    """A method that runs a transient member's initializer, and the hook that calls it."""
    name, value = member.name, member.initializer
    value = value[1:] if value.startswith("=") else f"typename decltype(ip_as)::type{value}"
    make = f"[&](auto ip_as) -> typename decltype(ip_as)::type {{ return {value}; }}"
    method = f"ironpickle_remake_{name}"
    call = f"[](auto& ip_self) {{ ip_self.template {method}<IpFound>(); }}"
    kind = literal(f"{member.type}, with an initializer that cannot run again")
    return (
        Piece(
            f"template <class IpFound> void {method}() {{ IpFound::remake({name}, {make}); }}", ""
        ),
        Piece(f"IpFound::after_load({call})", f'{_UNSAVED}member, "{name}", {kind})'),
    )


def _enum_function(enum: Enum) -> str:
    values = "".join(f', IpFound::value("{one}", {enum.name}::{one})' for one in enum.enumerators)
    return (
        f"constexpr auto ironpickle_enum({DETAIL}Pack<{enum.name}>, IpFound) "
        f'{{ return IpFound::enumeration("{enum.scope.qualified(enum.name)}"{values}); }}'
    )


def _within(scope: Scope, pieces: list[Piece]) -> list[Piece]:
    opened = " ".join(f"{one} {{" for one in scope.namespaces)
    return [Piece(opened), *pieces, Piece("}" * len(scope.namespaces))]


def _registration(kind: str) -> Piece:
    return Piece(f"template struct {DETAIL}FoundInCell<{kind}, __LINE__>;")
