"""Gives a class a way to be made for a load: see `include/ironpickle/found/blank.hpp`."""

import re
from collections.abc import Iterator

from ironpickle._compiled.found.parts import Class, Member, Shape
from ironpickle._compiled.found.pieces import DETAIL, Piece

_BY = f"static constexpr auto ironpickle_blank_by = {DETAIL}BlankBy::"
NO_BLANK = f"{_BY}nothing;"
DESTRUCTOR_GUARD = " if (::ironpickle::abi::forget_unfinished(this)) return; "
FINISHING = (
    "IpFound::after_load([](auto& ip_self) "
    "{ ::ironpickle::abi::forget_unfinished(::std::addressof(ip_self)); })"
)


def blank_of(cls: Class) -> Iterator[Piece]:
    if cls.constructor_donors and not cls.has_constructor:
        # Any constructor of ours takes the implicit one away.
        yield Piece(f"{cls.own_name}() = default;")
    is_aggregate = _is_aggregate(cls)
    # A list that has bases in it cannot leave a member out.
    emptied = cls.members if is_aggregate and cls.bases else _without_own_value(cls)
    can_be_empty = not {one.shape for one in emptied} & {Shape.REFERENCE, Shape.IN_UNION}
    if _has_default(cls) or cls.unread or not can_be_empty:
        yield Piece(NO_BLANK)
        return
    names = " ".join(["", *(one.name for one in emptied), ""])
    unfinished = f'static constexpr const char* ironpickle_unfinished = "{names}";'
    made = _function(cls, emptied) if is_aggregate else _constructor(cls, emptied)
    yield Piece(f"{unfinished} {made}", NO_BLANK)


def reading_the_object(cls: Class) -> list[Member]:
    """The members whose initializer would find a blank empty, and might divide by zero."""
    state = {"this"}
    for one in (cls, *cls.ancestors):
        state |= {member.name for member in one.members}
        state |= {method.name for method in one.methods if "static" not in method.words}
    return [
        one
        for one in cls.members
        if one.shape is not Shape.REFERENCE and state & set(re.findall(r"\w+", one.initializer))
    ]


def _without_own_value(cls: Class) -> list[Member]:
    reading = reading_the_object(cls)
    return [one for one in cls.members if not one.initializer or one in reading]


def guards_destructor(cls: Class) -> bool:
    return bool(cls.destructor_body) and not _has_default(cls) and not _is_aggregate(cls)


def _has_default(cls: Class) -> bool:
    return any(
        all(each.default for each in one.parameters) and not one.words & {"default", "delete"}
        for one in cls.constructors
    )


def _is_aggregate(cls: Class) -> bool:
    return not (cls.has_constructor or cls.constructor_donors)


def _empty(member: Member) -> str:
    kind = f"decltype(IronpickleSelf::{member.name})"
    return "{}" if member.shape is Shape.ARRAY else f"IpFound::template make<{kind}>()"


def _constructor(cls: Class, emptied: list[Member]) -> str:
    given = ["IpBase(IpFound::template blank_of<IpBase>())..."]
    for one in emptied:
        given.append(
            f"{one.name}{{}}" if one.shape is Shape.ARRAY else f"{one.name}({_empty(one)})"
        )
    body = "::ironpickle::abi::note_unfinished(this);" * guards_destructor(cls)
    return (
        f"{_BY}constructor; template <class IpFound, class... IpBase> "
        f"explicit {cls.own_name}({DETAIL}Blank<IpFound, IpBase...>) : {', '.join(given)} "
        f"{{ {body} }}"
    )


def _function(cls: Class, emptied: list[Member]) -> str:
    given = [
        re.sub(r"(.*?)(\.\.\.)?$", r"IpFound::template make<\1>()\2", one, count=1)
        for one in cls.bases
    ]
    given += [_empty(one) if cls.bases else f".{one.name} = {_empty(one)}" for one in emptied]
    return (
        f"{_BY}function; template <class IpFound> static auto ironpickle_blank() "
        f"{{ return typename IpFound::template Same<IronpickleSelf>{{{', '.join(given)}}}; }}"
    )
