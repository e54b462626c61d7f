"""Classes that a notebook defines with attrs and msgspec."""

import copy  # noqa: F401

import attrs  # noqa: F401
import msgspec  # noqa: F401
from sweep import Case


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        return type(error).__name__, str(error)


_ATTRS = """
@attrs.define({})
class Point:
    x: int = attrs.field(converter=int, validator=attrs.validators.ge(0), metadata=dict(unit="m"))
    _name: str = attrs.field(default="p", repr=lambda name: name.upper())
    tags: tuple = attrs.Factory(lambda self: (self.x,), takes_self=True)
    @_name.validator
    def _is_short(self, attribute, name):
        if len(name) > 3: raise ValueError("too long")
    def double(self): return attrs.evolve(self, x=2 * self.x)
value = Point(x="3")
"""
_USE_ATTRS = """
repr(value), value.double(), attrs.asdict(value), value == copy.deepcopy(value),
[(one.name, one.type, dict(one.metadata), one.default is attrs.NOTHING)
 for one in attrs.fields(type(value))],
outcome(type(value), x=-1), outcome(type(value), x=1, name="long"),
outcome(setattr, value, "x", "5"), outcome(setattr, value, "other", 1), value
"""
_STRUCT = """
import enum
class Colour(enum.Enum): RED = "red"
class Inner(msgspec.Struct):
    colour: Colour = Colour.RED
class Point(msgspec.Struct, {}):
    long_name: int
    inner: Inner | None = None
    tags: list[str] = msgspec.field(default_factory=lambda: ["new"], name="labels")
    def __post_init__(self):
        if self.long_name < 0: raise ValueError("negative")
    def double(self): return msgspec.structs.replace(self, long_name=2 * self.long_name)
value = Point(long_name=3, inner=Inner())
"""
_USE_STRUCT = """
repr(value), value.double(), msgspec.json.encode(value), value.__struct_fields__,
msgspec.json.decode(msgspec.json.encode(value), type=type(value)) == value,
msgspec.json.schema(type(value)), outcome(type(value), long_name=-1),
outcome(msgspec.json.decode, b'{"other": 1}', type=type(value)),
outcome(setattr, value, "long_name", 5), outcome(lambda: value < value.double())
"""

CASES = {
    **{
        f"attrs with {options}": Case(_ATTRS.format(options), f"({_USE_ATTRS})")
        for options in [
            *("slots=True", "slots=False", "frozen=True", "frozen=True, slots=False"),
            *("kw_only=True, order=True", "frozen=True, cache_hash=True", "weakref_slot=False"),
        ]
    },
    "attrs with a base, a cached property and a cycle": Case(
        """
        import functools
        @attrs.define(eq=False)
        class Base:
            link: object = None
            def size(self): return 1
        @attrs.define(eq=False)
        class Node(Base):
            def size(self): return super().size() + 1
            @functools.cached_property
            def twice(self): return 2 * self.size()
        value = Node()
        value.link = value
        """,
        "value.twice, value.link is value, type(value)().twice",
    ),
    "attrs, made by a call": Case(
        "value = attrs.make_class('Pair', ['a', 'b'])(1, [2])", "attrs.astuple(value), repr(value)"
    ),
    "attrs, an exception": Case(
        """
        @attrs.define
        class Late(Exception):
            job: str
            seconds: int
        value = Late("index", 4)
        """,
        "str(value), value.seconds",
    ),
    **{
        f"msgspec with {options}": Case(_STRUCT.format(options), f"({_USE_STRUCT})")
        for options in [
            *("eq=True", "frozen=True, order=True", "kw_only=True", "array_like=True", "gc=False"),
            *("tag='point', tag_field='kind'", "rename='camel', forbid_unknown_fields=True"),
            *("omit_defaults=True, repr_omit_defaults=True", "dict=True, weakref=True"),
        ]
    },
    "msgspec, generic and derived": Case(
        """
        import typing
        T = typing.TypeVar("T")
        class Box(msgspec.Struct, typing.Generic[T], tag=True):
            item: T
        class Crate(Box[int]):
            count: int = 1
        value = Crate(2), Box[str]
        """,
        "msgspec.json.encode(value[0]), msgspec.convert({'item': 'a'}, value[1]), "
        "outcome(msgspec.convert, {'item': 1, 'count': 'a'}, type(value[0]))",
    ),
    "msgspec, made by a call": Case(
        "value = msgspec.defstruct('Pair', ['a', ('b', int, 2)], module='__main__')(1)",
        "msgspec.msgpack.encode(value), type(value)(5)",
    ),
}
