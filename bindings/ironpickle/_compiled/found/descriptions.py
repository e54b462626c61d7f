"""Writes the C++ that describes what was found: see `include/ironpickle/found/cell.hpp`.

It is made of pieces, of one line each. A compiler's error thus tells which piece to leave out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ironpickle._compiled.found.declarators import last_part
from ironpickle._compiled.found.parts import Class, Enum, Function, Member, Parameter, Scope, Shape

_DETAIL = "::ironpickle::detail::"
_UNSAVED = "IpFound::unsaved(::ironpickle::abi::Unsaved::"
_FUNCTION_PREFIX = "ironpickle._function."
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


@dataclass
class Piece:
    """If it does not compile, `otherwise` takes its place. A piece with none is the frame."""

    text: str
    otherwise: str | None = None
    # What a user would miss without it.
    loss: str = ""
    is_call: bool = False


def _literal(text: str) -> str:
    shortened = text if len(text) <= 120 else f"{text[:117]}..."
    return '"' + re.sub(r'["\\?]', r"\\\g<0>", shortened) + '"'


def _call(text: str, name: str) -> Piece:
    return Piece(text, "", f"Python cannot call {name}", is_call=True)


def _frame(own_name: str, name: str, bases: str, adds_members: bool) -> Piece:
    return Piece(
        f"public: using IronpickleSelf = {own_name}; "
        f'static constexpr const char* ironpickle_name = "{name}"; '
        f"using IronpickleBases = {_DETAIL}Pack<{bases}>; "
        f"static constexpr bool ironpickle_adds_unserialized_members = {str(adds_members).lower()};"
    )


def _listing(items: list[Piece]) -> list[Piece]:
    return [
        Piece(
            f"template <class IpFound> static constexpr auto ironpickle_items() "
            f"{{ return IpFound::list({_DETAIL}NoItem{{}}"
        ),
        *(_as_argument(item) for item in items),
        Piece("); }"),
    ]


def _as_argument(item: Piece) -> Piece:
    return Piece(
        f", {item.text}", item.otherwise and f", {item.otherwise}", item.loss, item.is_call
    )


def describe_class(cls: Class, others: list[Class]) -> list[Piece]:
    """What goes before its closing brace."""
    inherited = list(_inherited_constructors(cls, others))
    bases = ", ".join(cls.bases)
    has_final = str(any("final" in one.words for one in cls.methods)).lower()
    items = [
        *map(_base, cls.bases),
        *(_member(one) for one in cls.members if not one.is_transient),
        *(Piece(f"{_UNSAVED}unread, {_literal(text)})") for text in cls.unread),
        *_constructors(cls, inherited),
        *(piece for method in cls.methods for piece in _method(cls, method)),
        Piece(f"IpFound::template sealed<{has_final}{bases and ', '}{bases}>()"),
    ]
    return [
        _frame(
            cls.own_name, cls.qualified, bases, bool(cls.members) and not cls.has_cereal_functions
        ),
        *([] if cls.is_friendly else [Piece("IRONPICKLE_FRIEND;")]),
        *(Piece(f"template <class IpFound> friend {_enum_function(one)}", "") for one in cls.enums),
        *_blank(cls),
        *_virtuals(cls, others),
        *_listing(items),
    ]


def _base(base: str) -> Piece:
    kind, dots = base.removesuffix("..."), "..." * base.endswith("...")
    names = f"{_literal(last_part(kind))}, {_literal(kind.removeprefix('typename '))}"
    return Piece(
        f"IpFound::template base<IronpickleSelf, {kind}>({names}){dots}",
        f"{_UNSAVED}base, {names})",
    )


def _member(member: Member) -> Piece:
    name = member.name
    kind = f"{member.type} in a union" if member.shape is Shape.IN_UNION else member.type
    refusal = f'{_UNSAVED}member, "{name}", {_literal(kind)})'
    if member.shape in (Shape.REFERENCE, Shape.IN_UNION):
        return Piece(refusal)
    if member.shape is Shape.BIT_FIELD:
        get = f"[](const auto& ip_self) {{ return ip_self.{name}; }}"
        put = f"[](auto& ip_self, auto ip_value) {{ ip_self.{name} = ip_value; }}"
        return Piece(
            f'IpFound::template bit_field<IronpickleSelf>("{name}", {get}, {put})', refusal
        )
    return Piece(f'IpFound::member("{name}", {_literal(kind)}, &IronpickleSelf::{name})', refusal)


def _parameter_type(parameters: list[Parameter]) -> str:
    return f"void({', '.join(one.declaration for one in parameters)})"


def _is_simple(default: str | None) -> bool:
    """Whether it can be evaluated for a signature, where nobody expects it to do anything."""
    without_strings = re.sub(r'"(?:\\.|[^"\\])*"', '""', default or "(")
    return not re.search(r'\((?!\s*\)\s*$)|(?<!>)\(|\bnew\b|\+\+|--|=|R"', without_strings)


def _signatures(function: Function) -> Iterator[tuple[str, str]]:
    """For each item that it needs: a format for the item's text, and its arguments after a name.

    A default that the library cannot make needs an overload that stops before its parameter.
    """
    parameters = function.parameters
    names = []
    for index, one in enumerate(parameters):
        name, kind = f'"{one.name or f"arg{index}"}"', _parameter_type([one])
        value = f"[](auto ip_as) -> typename decltype(ip_as)::type {{ return {one.default}; }}"
        names.append(
            f"IpFound::template arg<{kind}>({name}, {value})" if _is_simple(one.default) else name
        )

    def first(count: int) -> str:
        return ", ".join(
            [f"::std::add_pointer_t<{_parameter_type(parameters[:count])}>()", "@", *names[:count]]
        )

    yield "", first(len(parameters))
    for index, one in reversed(list(enumerate(parameters))):
        if _is_simple(one.default):
            yield f"IpFound::template unless_made<{_parameter_type([one])}>", first(index)
        elif one.default:
            yield "", first(index)


def _calls(function: Function, name: str, subject: str, callee: str, label: str) -> Iterator[Piece]:
    for condition, arguments in _signatures(function):
        arguments = arguments.replace(", @", f", IRONPICKLE_DETAIL_CALLER({callee})", 1)
        yield _call(
            f'{condition}(IpFound::template method<__LINE__, {subject}>("{name}", {arguments}))',
            label,
        )


def _is_callable(function: Function) -> bool:
    return function.is_defined and not function.words & _UNCALLABLE


def _method(cls: Class, method: Function) -> Iterator[Piece]:
    name = _OPERATORS.get((method.name, len(method.parameters)), method.name)
    name = "__call__" if name == "operator()" else name
    # Its base gives Python that one, which spares each layer the time to compile it.
    is_forward = name == "forward" and "override" in method.words
    is_alone = sum(one.name == name for one in cls.methods) == 1
    if method.access != "public" or not _is_callable(method) or (is_forward and is_alone):
        return
    if name.isidentifier() and not re.match(r"operator(?:new|delete|co_await)$", name):
        subject, callee = "IronpickleSelf", f"ip_self.{method.name}"
        if "static" in method.words:
            subject, callee = "void", f"IronpickleSelf::{method.name}"
        elif "const" in method.words:
            subject = "const IronpickleSelf"
        yield from _calls(method, name, subject, callee, f"{cls.qualified}::{method.name}")


def _inherited_constructors(cls: Class, others: list[Class]) -> Iterator[Function]:
    for donor in cls.constructor_donors:
        earlier = others[: others.index(cls)]
        if base := next((one for one in reversed(earlier) if one.own_name == donor), None):
            usable = [*base.constructors, *_inherited_constructors(base, others)]
            yield from (one for one in usable if not _copies(one, base))


def _copies(constructor: Function, cls: Class) -> bool:
    own = rf"(?:const\s+)?{re.escape(cls.own_name)}\b(?:<.*>)?\s*(?:const\s*)?&"
    return len(constructor.parameters) == 1 and bool(
        re.match(own, constructor.parameters[0].declaration)
    )


def _constructors(cls: Class, inherited: list[Function]) -> Iterator[Piece]:
    is_interface = any("0" in one.words for one in cls.methods)
    for one in [*cls.constructors, *inherited]:
        is_open = one.access == "public" or (is_interface and one.access == "protected")
        if is_open and one.parameters and _is_callable(one) and not _copies(one, cls):
            for condition, arguments in _signatures(one):
                item = f"{condition}(IpFound::init({arguments.replace(', @', '', 1)}))"
                yield _call(item, f"a constructor of {cls.qualified}")
    if cls.members and not (cls.has_constructor or cls.bases):
        types = ", ".join(f"decltype(IronpickleSelf::{one.name})" for one in cls.members)
        names = ", ".join(f'"{one.name}"' for one in cls.members)
        yield Piece(
            f"IpFound::template init_aggregate<IronpickleSelf, {types}>({names})", "", is_call=True
        )


def _blank(cls: Class) -> Iterator[Piece]:
    """See `include/ironpickle/found/blank.hpp`."""
    by = f"static constexpr auto ironpickle_blank_by = {_DETAIL}BlankBy::"
    has_default = any(
        all(each.default for each in one.parameters) and not one.words & {"default", "delete"}
        for one in cls.constructors
    )
    is_constructed = cls.has_constructor or bool(cls.constructor_donors)
    if cls.constructor_donors and not cls.has_constructor:
        # Any constructor of ours takes the implicit one away.
        yield Piece(f"{cls.own_name}() = default;")
    members = [
        one
        for one in cls.members
        if not (is_constructed and one.is_transient and one.has_initializer)
    ]
    values = {
        one.name: "{}"
        if one.shape is Shape.ARRAY
        else f"IpFound::template make<decltype(IronpickleSelf::{one.name})>()"
        for one in members
    }
    if (
        has_default
        or cls.unread
        or any(one.shape in (Shape.REFERENCE, Shape.IN_UNION) for one in members)
    ):
        yield Piece(f"{by}nothing;")
    elif is_constructed:
        given = [
            name + (value if value == "{}" else f"({value})") for name, value in values.items()
        ]
        yield Piece(
            f"{by}constructor; template <class IpFound, class... IpBase> "
            f"explicit {cls.own_name}({_DETAIL}Blank<IpFound, IpBase...>) : "
            f"{', '.join(['IpBase(IpFound::template blank_of<IpBase>())...', *given])} {{}}",
            f"{by}nothing;",
        )
    else:
        bases = [
            f"IpFound::template make<{one.removesuffix('...')}>(){'...' * one.endswith('...')}"
            for one in cls.bases
        ]
        yield Piece(
            f"{by}function; template <class IpFound> static IronpickleSelf ironpickle_blank() "
            f"{{ return {{{', '.join([*bases, *values.values()])}}}; }}",
            f"{by}nothing;",
        )


def _virtuals(cls: Class, others: list[Class]) -> Iterator[Piece]:
    """An override is its base's to list, unless that could not reach it."""
    known = {one.name for other in others for one in other.methods if "virtual" in one.words}
    entries: list[str] = []
    for one in [] if cls.is_final else cls.methods:
        is_new = "virtual" in one.words and not one.words & {"override", "final"}
        is_hidden = one.access == "private" and "override" in one.words and one.name in known
        has_name = one.name.isidentifier() or one.name == "operator()"
        if (is_new or is_hidden) and has_name and not one.words & {"&", "&&", *_UNCALLABLE}:
            entries.append(entry := f"IronpickleVirtual{len(entries)}")
            is_const = str("const" in one.words).lower()
            taking = f"{_DETAIL}Taking<{is_const}, {_parameter_type(one.parameters)}>"
            yield Piece(
                f"IRONPICKLE_DETAIL_ENTRY({entry}, {one.name}, {taking})",
                f"struct {entry} {{}};",
                f"Python cannot override {cls.qualified}::{one.name}",
                is_call=True,
            )
    yield _virtual_listing(entries)


def _virtual_listing(entries: list[str]) -> Piece:
    return Piece(
        "template <class IpFound> static constexpr auto ironpickle_virtuals() "
        f"{{ return IpFound::template virtuals<{', '.join(['IronpickleSelf', *entries])}>(); }}"
    )


def _enum_function(enum: Enum) -> str:
    values = "".join(f', IpFound::value("{one}", {enum.name}::{one})' for one in enum.enumerators)
    return (
        f"constexpr auto ironpickle_enum({_DETAIL}Pack<{enum.name}>, IpFound) "
        f'{{ return IpFound::enumeration("{enum.scope.qualified(enum.name)}"{values}); }}'
    )


def in_namespaces(scope: Scope, pieces: list[Piece]) -> list[Piece]:
    opened = " ".join(f"{one} {{" for one in scope.namespaces)
    return [Piece(opened), *pieces, Piece("}" * len(scope.namespaces))]


def describe_enum(enum: Enum) -> list[Piece]:
    """One that is in no class."""
    return in_namespaces(enum.scope, [Piece(f"template <class IpFound> {_enum_function(enum)}")])


def registration(kind: str) -> Piece:
    return Piece(f"template struct {_DETAIL}FoundInCell<{kind}, __LINE__>;")


def _holder(scope: Scope, own_name: str, name: str, items: list[Piece]) -> list[Piece]:
    """A class whose static methods Python shows as functions of the plugin."""
    pieces = [
        Piece(f"struct {own_name} {{"),
        _frame(own_name, _FUNCTION_PREFIX + name, "", adds_members=False),
        Piece(f"static constexpr auto ironpickle_blank_by = {_DETAIL}BlankBy::nothing;"),
        _virtual_listing([]),
        *_listing(items),
        Piece("};"),
    ]
    return [*in_namespaces(scope, pieces), registration(f"::{scope.qualified(own_name)}")]


def describe_function(scope: Scope, name: str, overloads: list[Function]) -> list[Piece]:
    qualified = scope.qualified(name)
    usable = [one for one in overloads if not one.words & _UNCALLABLE]
    items = [
        piece
        for one in usable
        for piece in _calls(one, qualified, "void", f"::{qualified}", qualified)
    ]
    return _holder(scope, f"IronpickleFunction_{name}", qualified, items) if items else []


def describe_alias(scope: Scope, name: str) -> list[Piece]:
    qualified = scope.qualified(name)
    item = Piece(f'IpFound::template alias<::{qualified}>("using {qualified}")')
    holder = _holder(scope, f"IronpickleAlias_{name}", f"using {qualified}", [item])
    return [registration(f"::{qualified}"), *holder]


def describe_instance(scope: Scope, kind: str, number: int) -> list[Piece]:
    alias = f"IronpickleInstance{number}"
    return [
        *in_namespaces(scope, [Piece(f"using {alias} = {kind};")]),
        registration(f"::{scope.qualified(alias)}"),
    ]
