"""Notebook cells whose functions another version of Python must compile from their source.

Each defines `observe`, whose result has only plain values. It must be the same wherever it runs.
"""

import textwrap

CASES = {}


def case(name, cell):
    CASES[name] = textwrap.dedent(cell)


case(
    "lambdas and closures",
    """
    import functools, math
    RATE = 3
    def counter(step):
        count = 0
        def add(*, times=1):
            nonlocal count
            count += step * times * RATE
        return add, lambda: count
    add, read = counter(2)
    table = {"a": lambda n: n + 1, "b": lambda n, k=len("ab"): math.floor(n * k), "c": (lambda:
        "c")}
    late = [lambda: n for n in range(3)]
    curried = (lambda a: lambda b: a - b)(10)
    def factorial(n): return n * factorial(n - 1) if n else 1
    def observe():
        before = read()
        add(times=2)
        return (
            read() - before, table["a"](1), table["b"](1.6), table["c"](), curried(3),
            [one() for one in late], functools.partial(factorial, 5)(), add.__kwdefaults__,
        )
    """,
)
case(
    "generators and coroutines",
    """
    import asyncio, contextlib, types
    def running():
        total = 0
        while (step := (yield total)) is not None:
            total += step
        return total
    def outer():
        yield (yield from running())
    @types.coroutine
    def pause():
        yield
    async def ticks(n):
        for one in range(n):
            await pause()
            yield one
    @contextlib.asynccontextmanager
    async def opened(log):
        log.append("in")
        yield
        log.append("out")
    async def main():
        async with opened(log := []):
            log += [one async for one in ticks(3)]
        return log
    def observe():
        steps = outer()
        return [steps.send(one) for one in (None, 2, 3, None)], asyncio.run(main())
    """,
)
case(
    "statements",
    """
    def kind(value):
        "Says what it is."
        match value:
            case [first, *rest] if first in {1, 2}: return "row", rest[::-1]
            case {"key": str(text), **more}: return f"{text!r:>6}", sorted(more)
            case _: assert value is None, "odd"
    def caught():
        try:
            raise ExceptionGroup("both", [KeyError(1), OSError(2)])
        except* KeyError as group:
            found = [type(one).__name__ for one in group.exceptions]
        except* OSError:
            found.append("os")
        return found
    def typed():
        Unit = float
        def inner(n):
            size: Unit = n
            return size
        return inner
    inner = typed()
    def observe():
        global SEEN
        SEEN = kind([1, 2, 3]), kind({"key": "a", "z": 0}), caught(), inner(2), kind.__doc__
        try:
            kind(5)
        except AssertionError as error:
            return SEEN, str(error)
    """,
)
case(
    "decorated functions",
    """
    import contextlib, functools, inspect
    def scaled(by):
        def decorate(function):
            @functools.wraps(function)
            def wrapper(*args, **more): return by * function(*args, **more)
            return wrapper
        return decorate
    @scaled(2)
    @functools.lru_cache(8)
    def fibonacci(n: int = 3) -> int: return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
    @contextlib.contextmanager
    def noted(log):
        yield log.append("in")
        log.append("out")
    LOG = []
    @noted(LOG)
    def inside(): LOG.append("work")
    @functools.singledispatch
    def show(value): return "any"
    @show.register
    def _(value: int): return "int"
    def observe():
        with noted(log := []):
            pass
        return fibonacci(5), str(inspect.signature(fibonacci)), log, show(1), show(True), show("")
    """,
)
case(
    "classes",
    """
    import abc, functools, typing
    class Base(abc.ABC):
        __slots__ = ("__size",)
        def __init__(self, size): self.__size = size
        @abc.abstractmethod
        def area(self) -> float: return self.__size
        def __hidden(self): return [self.__size + __n for __n in range(2)]
        def peek(self): return lambda: self.__hidden()
    @functools.total_ordering
    class _Square(Base):
        limit: typing.ClassVar[int] = 9
        following: "typing.Optional[_Square]"
        rest: typing.List["_Square"]
        def __init__(self, size):
            super().__init__(size)
            self.__own = size
        def area(self): return super().area() ** 2 + sum(super(_Square, self).area() for _ in "a")
        @functools.cached_property
        def twice(self): return 2 * self.__own
        @property
        def own(self): return self.__own
        @classmethod
        def unit(cls): return __class__(1)
        @staticmethod
        def local():
            class Inner:
                def name(self): return Inner.__qualname__, self.name.__qualname__
            return Inner().name()
        @functools.singledispatchmethod
        def add(self, other): return None
        @add.register
        def _(self, other: int): return self.own + other
        plus_one = functools.partialmethod(lambda self, n: self.own + n, 1)
        def __eq__(self, other): return self.own == other.own
        def __lt__(self, other): return self.own < other.own
    square = _Square(3)
    peek = square.peek()
    def observe():
        return (
            square.area(), square.twice, peek(), sorted(vars(square)), _Square.unit() <= square,
            _Square.local(), square.add(2), square.plus_one(), sorted(Base.__abstractmethods__),
            [*_Square.__annotations__], _Square.__annotations__["rest"] == typing.List["_Square"],
        )
    """,
)
case(
    "dataclasses",
    """
    import copy, dataclasses, inspect, typing
    from dataclasses import KW_ONLY, InitVar, dataclass, field
    @dataclass(order=True, frozen=True, slots=True)
    class Point:
        x: int
        y: float = 0.5
        tag: str = field(default="p", init=False, compare=False)
    @dataclass(unsafe_hash=True)
    class Shape:
        COUNT: typing.ClassVar[int] = 0
        name: str
        scale: InitVar[int] = 1
        points: list[Point] = field(default_factory=list, hash=False, metadata={"unit": "m"})
        _: KW_ONLY
        secret: int = field(default=0, repr=False)
        def __post_init__(self, scale): self.secret *= scale
    @dataclass
    class Solid(Shape):
        self: int = 4
        parent: "Solid | None" = None
    Made = dataclasses.make_dataclass("Made", ["a", ("b", int, 2)])
    solid = Solid("s", 2, [Point(1)], secret=5)
    solid.parent = solid
    def observe():
        @dataclass
        class Wider(Shape):
            depth: int = 1
        try:
            Point(1).x = 2
        except dataclasses.FrozenInstanceError as error:
            refusal = str(error)
        return (
            repr(solid), solid.secret, Point(1) < Point(1, 2), hash(Point(1)) == hash(Point(1)),
            dataclasses.asdict(Shape("a", 1, [Point(2)])), repr(dataclasses.replace(Point(1), y=3)),
            refusal, Wider("w", depth=2).depth, repr(Made(1)), copy.deepcopy(Point(1)) == Point(1),
            [(one.name, one.kw_only, dict(one.metadata)) for one in dataclasses.fields(Solid)],
            str(inspect.signature(Point)), "Field(name='x'" in repr(dataclasses.fields(Point)),
            "frozen=True" in repr(Point.__dataclass_params__), Shape("a") in {Shape("a")},
        )
    """,
)
case(
    "named tuples, typed dicts and protocols",
    """
    import collections, typing
    One, Empty = collections.namedtuple("One", "a"), collections.namedtuple("Empty", "")
    Pair = collections.namedtuple("Pair", "left def", rename=True, defaults=[7])
    class Row(typing.NamedTuple):
        key: str
        size: int = 0
        def double(self): return self._replace(size=2 * self.size)
    class Options(typing.TypedDict, total=False):
        rate: float
        name: typing.Required[str]
    T = typing.TypeVar("T", covariant=True)
    @typing.runtime_checkable
    class Closes(typing.Protocol[T]):
        def close(self) -> T: ...
    @typing.runtime_checkable
    class Named(Closes, typing.Protocol):
        key: str
    class File(Closes[int]):
        def close(self): return 0
    class Duck:
        key = "k"
        def close(self): return 1
    class Box(typing.NamedTuple, typing.Generic[T]):
        item: T
    row = Row("a", 2)
    def observe():
        class More(Options):
            size: int
        try:
            issubclass(Duck, Named)
        except TypeError:
            refused = True
        return (
            repr((One(1), Empty(), Pair(1), row.double(), Row._make("ab"))), row._asdict(),
            repr(typing.get_type_hints(Row)), repr(typing.get_type_hints(Options)), refused,
            sorted(Options.__required_keys__), Options(name="n"), File().close(),
            [isinstance(one, kind) for one in (Duck(), File(), row) for kind in (Closes, Named)],
            issubclass(Duck, Closes), issubclass(Row, Closes), sorted(More.__annotations__),
            Box[int](3).item, type(Box[int]).__name__,
        )
    """,
)
case(
    "enums",
    """
    import dataclasses, enum
    class Colour(enum.Enum):
        RED = enum.auto()
        ROUGE = RED
        BLUE = [2]
        def shout(self): return self.name + "!"
        @classmethod
        def _missing_(cls, value): return cls.RED
        @enum.property
        def first(self): return self.name[0]
    class Mode(enum.IntFlag):
        R = 1; W = 2; RW = 3
    class Strict(enum.Flag, boundary=enum.STRICT):
        A = 1; B = 4
    class Word(enum.StrEnum):
        YES = enum.auto()
    Made = enum.IntEnum("Made", "a b")
    both = Strict.A | Strict.B
    class Lower(enum.Enum):
        def _generate_next_value_(name, *_): return name.lower()
    @dataclasses.dataclass
    class Size:
        metres: int
    class Animal(Size, enum.Enum):
        DOG = 1
    def observe():
        return (
            Lower("Side", "LEFT RIGHT").LEFT.value, Animal.DOG.metres, "metres" in repr(Animal.DOG),
            repr([*Colour, Colour.ROUGE, Colour([2]), Colour(9), Mode(7), ~Mode.R, both, *both]),
            Colour.BLUE.shout(), Colour.BLUE.first, f"{Word.YES}{Made.b + 1}", Word("yes").name,
        )
    """,
)
case(
    "attrs",
    """
    import attrs
    @attrs.define(order=True)
    class Job:
        name: str = attrs.field(converter=str.upper)
        sizes: list[int] = attrs.Factory(list)
        _rate: float = attrs.field(default=0.5, validator=attrs.validators.gt(0))
        @name.validator
        def _check(self, attribute, value):
            if not value: raise ValueError("empty")
    @attrs.frozen(cache_hash=True)
    class Key:
        job: str
        def __attrs_post_init__(self): object.__setattr__(self, "job", self.job * 2)
    job = Job("a", [1])
    def observe():
        errors = []
        key = Key("k")
        for bad in lambda: Job(""), lambda: setattr(job, "_rate", 0), lambda: delattr(key, "job"):
            try:
                bad()
            except Exception as error:
                errors.append(type(error).__name__)
        return (
            repr(attrs.evolve(job, rate=2)), attrs.asdict(job), job < Job("b"), errors,
            Key("k") in {Key("k")}, [one.name for one in attrs.fields(Job)],
        )
    """,
)
case(
    "pydantic",
    """
    import typing, pydantic
    class Item(pydantic.BaseModel):
        size: typing.Annotated[int, pydantic.Field(gt=0)] = 1
        tags: list[str] = pydantic.Field(default_factory=lambda: ["new"])
        parts: "list[Item]" = []
        note: str | None = None
        _seen: int = 3
        @pydantic.field_validator("tags")
        @classmethod
        def _lower(cls, tags): return [one.lower() for one in tags]
        @pydantic.computed_field
        @property
        def double(self) -> int: return 2 * self.size
    @pydantic.dataclasses.dataclass
    class Order:
        item: Item
        count: int = 1
    item = Item(size="4", tags=["A"], parts=[{}])
    def observe():
        class Gift(Item):
            wrapped: bool = True
        try:
            Item(size=0)
        except pydantic.ValidationError as error:
            refusal = error.errors()[0]["type"]
        return (
            item.model_dump_json(), Item.model_validate({"tags": ["B"]}).tags, item._seen, refusal,
            repr(Order({"size": 2}, "3")), Item.model_json_schema(), Gift(size=2).model_dump(),
        )
    """,
)
case(
    "annotations as text",
    """
    from __future__ import annotations
    import dataclasses
    @dataclasses.dataclass
    class Link:
        next: Link | None = None
        frame: Missing = 0
    def make():
        def inner(link: Link, other: Missing): ...
        return inner
    def observe(): return make().__annotations__, Link.__annotations__, repr(Link(Link()))
    """,
)
case(
    "names and objects that a version has changed",
    """
    import queue, threading, typing_extensions
    from re import error
    from threading import Lock
    T = typing_extensions.TypeVar("T", default=int)
    jobs, ready, slots = queue.PriorityQueue(), threading.Event(), threading.Semaphore(2)
    def observe():
        jobs.put(1), ready.set()
        with Lock(), slots:
            return jobs.get(), ready.wait(), error("bad").msg, T.__default__.__name__
    """,
)
case(
    "values of the standard library",
    """
    import argparse, collections, datetime, decimal, fractions, logging, operator, pathlib
    import random, re, string, types, typing, uuid
    values = [
        pathlib.Path("a/b"), pathlib.PurePosixPath("c"), re.compile("a+", re.I), uuid.UUID(int=5),
        datetime.datetime(2000, 1, 2, tzinfo=datetime.UTC), decimal.Decimal("1.50"), range(3),
        fractions.Fraction(1, 3), argparse.Namespace(a=1), types.SimpleNamespace(b=2), slice(2),
        collections.Counter("aab"), collections.deque("ab", 3), collections.ChainMap({1: 2}),
        operator.attrgetter("a.b"), logging.getLogger("job").name, re.I, NotImplemented, ...,
    ]
    hints = int | None, typing.Optional[str], typing.Literal["a"], dict[str, typing.Any]
    generator, template = random.Random(4), string.Template("$a")
    def observe():
        own = int | None, typing.Optional[str], typing.Literal["a"], dict[str, typing.Any]
        return repr(values), own == hints, generator.getstate()[1][:3], template.substitute(a=1)
    """,
)
