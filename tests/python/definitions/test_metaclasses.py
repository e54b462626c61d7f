"""Classes whose metaclass, or decorator, does more than `type` does."""

import pytest
from processes import python


def assert_alike(definitions, value, writer="ip"):
    """`observe` must give the same text in a fresh process, and after one more hop."""
    sent = python(
        definitions,
        f"send({writer}.dumps((observe, {value}, repr(observe({value})))))",
    )
    check = """
        observe, value, expected = ip.Decoder().loads(data)
        assert repr(observe(value)) == expected, (observe(value), expected)
        send(ip.dumps((observe, value, expected)))
        """
    python(check, data=python(check, data=sent))


@pytest.mark.parametrize("writer", ["ip", "ip.Encoder()"])
def test_a_msgspec_struct_keeps_its_fields_and_options(writer):
    definitions = """
        import inspect, typing, msgspec
        class Shape(msgspec.Struct, frozen=True, kw_only=True, tag=True, rename="camel"):
            line_width: int = 1
            fill_colour: str
            UNIT: typing.ClassVar[str] = "mm"
        class Circle(Shape, order=True, omit_defaults=True, forbid_unknown_fields=True):
            outer_radius: float
            marks: list[int] = []
            name: str = msgspec.field(default_factory=lambda: Circle.UNIT, name="id")
            def __post_init__(self):
                if self.outer_radius < 0: raise ValueError("negative")
        class Row(msgspec.Struct, array_like=True, tag=str.lower, tag_field="kind", gc=False):
            x: int = 0
        class Tree(msgspec.Struct, dict=True, weakref=True):
            children: list["Tree"] = []
        Point = msgspec.defstruct("Point", [("x", int), ("y", int, 2)], module="__main__", eq=False)
        def observe(values):
            classes = [type(one) for one in values]
            class Later(Shape): dash_length: int = 3
            class LaterRow(Row): pass
            texts = list(map(msgspec.json.encode, [*values, Later(fill_colour=""), LaterRow()]))
            try:
                Circle(-1, fill_colour="")
            except ValueError as error:
                texts.append(str(error))
            return (
                values, texts, [msgspec.json.decode(t, type=c) for t, c in zip(texts, classes)],
                [[p.kind for p in inspect.signature(c).parameters.values()] for c in classes],
                [[getattr(c.__struct_config__, n) for n in dir(c.__struct_config__) if n[0] != "_"]
                 for c in (Shape, *classes)],
                Circle(1, fill_colour="").name, Circle.__mro__,
            )
        """
    assert_alike(
        definitions, "[Circle(2.0, fill_colour='red'), Row(3), Tree([Tree()]), Point(1)]", writer
    )


@pytest.mark.parametrize("writer", ["ip", "ip.Encoder()"])
def test_a_structs_factories_and_post_init_are_those_of_the_latest_message(writer):
    sent = python(f"""
        import msgspec
        class Job(msgspec.Struct):
            first: int = msgspec.field(default_factory=lambda: FIRST)
            second: int = 0
            def __post_init__(self): self.second = SECOND
        writer = {writer}
        messages = []
        for FIRST, SECOND in (1, 1), (2, 1), (2, 3):
            messages.append(writer.dumps(Job))
        send(pickle.dumps(messages))
        """)
    python(
        """
        jobs = [Job() for Job in map(ip.Decoder().loads, pickle.loads(data))]
        assert [(job.first, job.second) for job in jobs] == [(1, 1), (2, 1), (2, 3)]
        """,
        data=sent,
    )


@pytest.mark.parametrize("writer", ["ip", "ip.Encoder()"])
def test_a_ctypes_structure_keeps_its_layout(writer):
    definitions = """
        import ctypes as c
        class Bits(c.Union):
            _fields_ = [("whole", c.c_uint16), ("low", c.c_uint16, 4)]
            def owner(self): return Packet
        class Packet(c.Structure):
            _fields_ = [("kind", c.c_uint8), ("body", c.c_int32 * 2), ("bits", Bits)]
            _pack_, _anonymous_ = 1, ("bits",)
        class Wire(c.BigEndianStructure):
            _fields_ = [("size", c.c_uint32)]
        class Link(c.Structure): pass
        Link._fields_ = [("next", c.POINTER(Link)), ("visit", c.CFUNCTYPE(c.c_int, c.c_int))]
        def observe(values):
            bits, packet, wire = values
            link = Link(c.pointer(Link()), c.CFUNCTYPE(c.c_int, c.c_int)(abs))
            packet.body = (c.c_int32 * 2)(*packet.body)
            return list(map(bytes, values)), packet.low, wire.size, link.visit(-2), c.sizeof(Link)
        """
    assert_alike(definitions, "[Bits(5), Packet(1, (2, 3), Bits(0x1234)), Wire(7)]", writer)


@pytest.mark.parametrize("writer", ["ip", "ip.Encoder()"])
def test_pydantic_and_attrs_classes_validate_as_on_their_sender(writer):
    definitions = """
        import typing, attrs, pydantic
        T = typing.TypeVar("T")
        class Item(pydantic.BaseModel, frozen=True):
            size: int = pydantic.Field(gt=0)
            _seen: list = pydantic.PrivateAttr(default_factory=list)
            @pydantic.field_validator("size")
            @classmethod
            def double(cls, size): return 2 * size
        class Box(pydantic.BaseModel, typing.Generic[T]):
            items: list[T] = []
        @attrs.frozen
        class Span:
            start: int = attrs.field(converter=int, validator=attrs.validators.ge(0))
            marks: list = attrs.Factory(list)
        def observe(values):
            box, span = values
            return (
                values, type(box)(items=[{"size": "2"}]), box.model_dump_json(),
                Item.model_json_schema(), attrs.evolve(span, start="4"), attrs.asdict(span),
            )
        """
    assert_alike(definitions, "[Box[Item](items=[Item(size=1)]), Span(1)]", writer)


def test_an_enum_of_containers_keeps_their_items():
    definitions = """
        import collections, dataclasses, enum, decimal
        class Sizes(list, enum.Enum): SMALL = [1, 2]
        class Limits(dict, enum.Enum): LOW = {"a": 1}
        class Ordered(collections.OrderedDict, enum.Enum): FIRST = {"b": 1, "a": 2}
        class Letters(set, enum.Enum): ONE = {"x"}
        class Frozen(frozenset, enum.Enum): ONE = frozenset({3})
        class Raw(bytearray, enum.Enum): MAGIC = b"ab"
        class Line(collections.deque, enum.Enum): SHORT = [4]
        class Price(decimal.Decimal, enum.Enum): LOW = "1.5"
        @dataclasses.dataclass(slots=True)
        class Size:
            width: int
        class Screen(Size, enum.Enum): WIDE = 16
        def observe(enums):
            members = [next(iter(one)) for one in enums]
            return [
                (one.name, [*one.value] if type(one) is Ordered else one.value)
                + (one == one.value, type(one)(one.value) is one)
                for one in members
            ], list(Ordered.FIRST.items()), Screen.WIDE.width, Price.LOW + 1
        """
    assert_alike(definitions, "[Sizes, Limits, Ordered, Letters, Frozen, Raw, Line, Price]")
