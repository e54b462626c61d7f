"""Cells in each Python's syntax, and what must hold for their `obj` in another process.

They are text, since an older Python could not parse them. A check has `typing`, `inspect`,
`dataclasses` and `raises`. From 3.14 on, `value`, `forward` and `text` give annotations in
annotationlib's three formats.
"""

import textwrap

from processes import OLDEST

CASES = {}


def case(since, name, cell, check):
    if (3, since) <= OLDEST:
        CASES[name] = textwrap.dedent(cell), textwrap.dedent(check)


case(
    11,
    "type variables of every kind",
    """
    import typing
    T, P, Ts = typing.TypeVar("T", int, str), typing.ParamSpec("P"), typing.TypeVarTuple("Ts")
    def obj(f: typing.Callable[P, T], rest: tuple[*Ts], *args: P.args, **more: P.kwargs): ...
    """,
    """
    hints = obj.__annotations__
    p, t = hints["f"].__parameters__
    [ts] = hints["rest"].__parameters__
    assert (repr(p), t.__constraints__, type(ts)) == ("~P", (int, str), typing.TypeVarTuple)
    assert (hints["args"], hints["more"]) == (p.args, p.kwargs)
    """,
)
case(
    11,
    "annotated classes of the standard library",
    """
    import abc, dataclasses, enum, typing
    class Plain(abc.ABC):
        x: int = 1
        y: list[str]
    @dataclasses.dataclass(slots=True, frozen=True)
    class Record:
        x: int = 1
    class Row(typing.NamedTuple):
        x: int
    class Table(typing.TypedDict):
        x: int
    class Wider(Table, total=False):
        y: str
    @typing.runtime_checkable
    class Sized(typing.Protocol):
        x: int
    class Colour(enum.Enum):
        x: int
        RED = 1
    Made = dataclasses.make_dataclass("Made", [("x", int)])
    obj = Plain, Wider, Record, Row, Table, Sized, Colour, Made
    """,
    """
    plain, wider, record, row, _, sized, *_ = obj
    assert typing.get_type_hints(plain) == {"x": int, "y": list[str]}
    assert typing.get_type_hints(wider) == {"x": int, "y": str}
    assert [one.__annotations__ for one in obj[2:]] == [{"x": int}] * 6
    assert str(inspect.signature(record)) == "(x: int = 1) -> None"
    assert str(inspect.signature(row)) == "(x: int)"
    assert dataclasses.replace(record(), x=3).x == 3
    assert isinstance(row(1), sized) and not isinstance(3, sized)
    """,
)
case(
    11,
    "annotations that were edited, assigned or postponed",
    """
    from __future__ import annotations
    import linecache
    lines = ["def edited(x: int): ...\\n", "class Edited: x: int\\n"]
    linecache.cache["<edited>"] = 0, None, lines, "<edited>"
    exec(compile("".join(lines), "<edited>", "exec", dont_inherit=True), globals())
    edited.__annotations__["y"] = Edited.__annotations__["y"] = bytes
    class Assigned: ...
    Assigned.__annotations__ = {"x": float}
    class Postponed:
        x: Missing
    obj = edited, Edited, Assigned, Postponed
    """,
    """
    assert [one.__annotations__["y"] for one in obj[:2]] == [bytes, bytes]
    assert obj[2].__annotations__ == {"x": float}
    assert obj[3].__annotations__ == {"x": "Missing"}
    assert "__annotations__" in vars(obj[3]) or not ONE_PYTHON
    """,
)
case(
    11,
    "decorated methods",
    """
    import abc, functools
    def traced(function):
        @functools.wraps(function)
        def wrapper(*args):
            return function(*args)
        return wrapper
    class Model(abc.ABC):
        Size = int
        @traced
        def wrapped(self, a: Size) -> int: return a
        @functools.cache
        def cached(self, a: Size) -> int: return a
        @classmethod
        def made(cls, a: Size) -> int: return a
        @functools.singledispatchmethod
        def chosen(self, a): return 0
        @chosen.register
        def _(self, a: int): return a
    obj = Model
    """,
    """
    for method in obj().wrapped, obj().cached, obj.made:
        assert (method(2), typing.get_type_hints(method)) == (2, {"a": int, "return": int})
    assert (obj().chosen(2), obj().chosen("")) == (2, 0)
    """,
)
case(
    11,
    "the source of slices, docstrings, inner classes and formatted strings",
    '''
    def cut(rows):  # The password is hunter2.
        """Cuts.

        And says so.
        """
        class Inner:
            width = 300
        "hunter2"
        return [one[1:3] for one in rows[::2]], (Inner.width, slice(1))
    obj = cut, [lambda x: f"({x}", "hunter2"][0], lambda grid: grid[:, 1:]
    ''',
    """
    import numpy
    assert obj[0](["abcd", "e", "fgh"]) == (["bc", "gh"], (300, slice(1)))
    assert obj[2](numpy.ones((2, 3))).shape == (2, 2)
    assert "    And says so." in inspect.getsource(obj[0])
    assert "rows[::2]" in inspect.getsource(obj[0])
    assert inspect.getsource(obj[1]).strip() == 'lambda x: f"({x}"'
    """,
)
case(
    11,
    "comprehensions in functions and in classes",
    """
    scale, offset, n = 2, 1, "hunter2"
    def obj(count):
        class Table:
            rows = [n * scale for n in range(count)]
        return Table.rows, [lambda: n + offset for n in range(count)][0]()
    """,
    "assert obj(3) == ([0, 2, 4], 3)",
)
case(
    12,
    "generic classes and methods",
    """
    class Base: ...
    class Box[T: Base, U: (int, str), *Ts, **P]:
        def get[V](self, default: V, *args: P.args) -> T | V:  # hunter2
            return T, V
    class Full[W](Box[Base, int, W, [int]]): ...
    obj = Box, Full
    """,
    """
    box, full = obj
    t, u, ts, p = box.__type_params__
    [v] = box.get.__type_params__
    assert repr(box.__type_params__) == "(T, U, Ts, P)" and box.__parameters__ == (t, u, ts, p)
    assert (t.__bound__.__name__, u.__constraints__) == ("Base", (int, str))
    assert t.__infer_variance__
    assert full().get(0) == (t, v) == typing.get_args(box.get.__annotations__["return"])
    assert full.__orig_bases__[0] == box[t.__bound__, int, *full.__type_params__, [int]]
    assert inspect.getsource(box.get).split()[:2] == ["def", "get[V](self,"]
    """,
)
case(
    12,
    "bounds that lead back to their owners",
    """
    class Node[T: Node]:
        def up[U: list[U] | Node](self): ...
    def visit[F: visit](): ...
    obj = Node.__type_params__[0], Node, visit
    """,
    """
    t, node, visit = obj
    [u], [f] = node.up.__type_params__, visit.__type_params__
    assert (node.__type_params__, t.__bound__) == ((t,), node)
    assert (u.__bound__, f.__bound__) == (list[u] | node, visit)
    """,
)
case(
    12,
    "bounds that are undefined or cannot be saved",
    """
    rows = (one for one in "a")
    class Outer:
        Own, secret = int, "hunter2"
        def f[T: dict[Own, Later], U: (Later, int), V: rows](self): ...
    obj = Outer.f
    """,
    """
    t, u, v = obj.__type_params__
    assert is_undefined(t, "__bound__", "Later") and is_undefined(u, "__constraints__", "Later")
    assert is_undefined(v, "__bound__", "rows")
    obj.__globals__["Later"] = str
    if ONE_PYTHON:
        assert (t.__bound__, u.__constraints__, u.__bound__) == (dict[int, str], (str, int), None)
    """,
)
case(
    12,
    "type aliases",
    """
    import typing
    type Vector = list[float]
    type Tree[T: Tree] = T | list[Tree[T]] | Forest
    type Forest = dict[str, Tree[int]]
    type Broken = list[Missing]
    class Owner:
        Item = bytes
        type Items = list[Item]
    def f(x: Vector) -> Tree[int]: ...
    obj = Vector, Tree, Forest, Broken, Owner, f, typing.TypeAliasType("Made", int)
    """,
    """
    vector, tree, forest, broken, owner, f, made = obj
    [t] = tree.__type_params__
    assert (vector.__name__, vector.__module__) == ("Vector", "__main__")
    assert vector.__value__ == list[float]
    assert type(vector) is typing.TypeAliasType and vector.__type_params__ == ()
    assert (tree.__value__, t.__bound__) == (t | list[tree[t]] | forest, tree)
    assert forest.__value__ == dict[str, tree[int]]
    assert f.__annotations__ == {"x": vector, "return": tree[int]}
    assert (owner.Items.__value__, made.__value__) == (list[bytes], int)
    assert is_undefined(broken, "__value__", "Missing")
    """,
)
case(
    12,
    "a function that defines generics, and one with nested formatted strings",
    """
    Unit, Own = float, "hunter2"
    def make[T]():
        class Box[U: Unit]:
            Own = int
            type Pair = tuple[Own, Unit, T]
        return Box
    def show(x):
        return f"{x:{"<"}3}|{
            x + 1  # hunter2
        }"
    obj = make, show
    """,
    """
    make, show = obj
    assert make().Pair.__value__ == tuple[int, float, *make.__type_params__]
    assert show(1) == "1  |2"
    assert "type Pair" in inspect.getsource(make) and "x + 1" in inspect.getsource(show)
    """,
)
case(
    13,
    "defaults of type parameters",
    """
    import typing
    class Box[T: int = bool, **P = [str], *Ts = *tuple[int, ...]]: ...
    def f[T: int = Missing](): ...
    obj = Box, f, typing.TypeVar("Old", default=None, infer_variance=True)
    """,
    """
    box, f, old = obj
    assert [one.__default__ for one in box.__type_params__] == [bool, [str], *tuple[int, ...]]
    assert box.__type_params__[0].__bound__ is f.__type_params__[0].__bound__ is int
    assert is_undefined(f.__type_params__[0], "__default__", "Missing")
    assert (old.has_default(), old.__default__, old.__infer_variance__) == (True, None, True)
    """,
)
case(
    13,
    "a class's first line and static attributes",
    """
    class Point:
        def __init__(self):
            self.left = self.right = 0
    obj = Point()
    """,
    "assert (obj.__firstlineno__, obj.__static_attributes__) == (2, ('left', 'right'))",
)
case(
    14,
    "annotations in every format",
    """
    import types
    settings = types.SimpleNamespace(kind=float, password="hunter2")
    Rows = list[int]
    class Node:
        class Inner: ...
        next: Node | None
        if Rows:
            inner: Inner
        else:
            never: int
        def f[T: Rows](self, rows: Rows, x: settings.kind) -> Inner: ...
    obj = Node
    """,
    """
    assert value(obj) == forward(obj) == {"next": obj | None, "inner": obj.Inner}
    assert text(obj)["next"] == "Node | None"
    assert value(obj.f) == forward(obj.f) == {"rows": list[int], "x": float, "return": obj.Inner}
    assert text(obj.f) == {"rows": "Rows", "x": "settings.kind", "return": "Inner"}
    bound = obj.f.__type_params__[0].evaluate_bound
    assert annotationlib.call_evaluate_function(bound, annotationlib.Format.STRING) == "Rows"
    """,
)
case(
    14,
    "annotations that name something undefined",
    """
    import abc, functools
    Own = "hunter2"
    def outer():
        Local = bytes
        class Node(abc.ABC):
            Own, Other = int, str
            a: Later
            if True:
                b: tuple[Own, Local]
            if False:
                never: int
            def f(self, x: list[Later], y: Other): ...
            @functools.cache
            def g(self, x: Later, y: Own): ...
        return Node
    obj = outer()
    """,
    """
    for owner in obj, obj.f:
        with raises(NameError, "Later"):
            owner.__annotations__
    assert forward(obj)["b"] == tuple[int, bytes] and list(forward(obj)) == ["a", "b"]
    assert text(obj.f) == {"x": "list[Later]", "y": "Other"}
    later = forward(obj)["a"]
    obj.f.__globals__["Later"] = float
    assert later.evaluate() is float
    assert value(obj.f) == {"x": list[float], "y": str} and value(obj.g) == {"x": float, "y": int}
    """,
)
case(
    14,
    "a method without its class",
    """
    class Node:
        Own, secret = int, "hunter2"
        def f(self, x: Own, y: Later): ...
    obj = Node.f
    """,
    "assert forward(obj)['x'] is int",
)
case(
    14,
    "classes of the standard library that name themselves",
    """
    import dataclasses, typing
    Unit = float
    @dataclasses.dataclass
    class Link:
        next: Link | None = None
        all: typing.Optional[dict[Link, Unit]] = None
        other: Later[Unit] = None
    @dataclasses.dataclass(slots=True)
    class Slotted:
        next: Slotted | None = None
    class Row(typing.NamedTuple):
        next: list[Row]
    class Table(typing.TypedDict):
        next: typing.NotRequired[Table]
        other: Missing
    def local():
        @dataclasses.dataclass
        class Local:
            one: Local
            many: Local | list[int]
        return Local
    obj = Link(Link()), Slotted, Row, Table, local()
    """,
    """
    link, slotted, row, table, local = obj
    kind = type(link)
    first, second, third = (field.type for field in dataclasses.fields(link))
    assert link.next.next is None
    assert typing.evaluate_forward_ref(third, locals={"Later": list}) == list[float]
    assert forward(kind)["next"] == kind | None == first.evaluate()
    assert second.__args__[0].__args__[0].evaluate() is kind
    assert value(slotted) == {"next": slotted | None} and value(row) == {"next": list[row]}
    assert text(slotted.__init__)["next"] == "Slotted | None"
    assert forward(table)["next"] == typing.NotRequired[table]
    assert table.__optional_keys__ == {"next"}
    assert [one.type.evaluate() for one in dataclasses.fields(local)] == [local, local | list[int]]
    """,
)
case(
    14,
    "annotations that cannot be saved",
    """
    import typing
    rows = (one for one in "a")
    class Reader:
        source = rows
    class Job:
        size: int
        reader: Reader
    def f(x: typing.Annotated[int, rows], y: str): ...
    obj = Job, f
    """,
    """
    job, f = obj
    assert (forward(job)["size"], forward(f)["y"], text(job)["reader"]) == (int, str, "Reader")
    with raises(NameError, "Reader"):
        job.__annotations__
    """,
)
case(
    14,
    "the classes of attrs, pydantic and msgspec",
    """
    import attrs, msgspec, pydantic
    @attrs.define
    class Link:
        next: Link | None = None
    class Model[T](pydantic.BaseModel):
        item: T
        rest: list[Model[T]] = []
    class Struct(msgspec.Struct):
        next: Struct | None = None
    obj = Link(Link()), Model, Struct
    """,
    """
    import attrs, msgspec
    link, model, struct = obj
    assert attrs.asdict(link) == {"next": {"next": None}}
    assert attrs.fields(attrs.resolve_types(type(link))).next.type == type(link) | None
    assert model[int](item="1", rest=[{"item": "2"}]).rest[0].item == 2
    assert msgspec.json.decode('{"next": {}}', type=struct) == struct(struct())
    """,
)
case(
    14,
    "template strings",
    """
    width = 4
    def show(x):
        return t"v={x!r:>{width}}"  # hunter2
    obj = show, t"a{width + 1:d}", [lambda x: t"[{x}", "hunter2"][0]
    """,
    """
    show, template, short = obj
    assert (show(2).values, show(2).interpolations[0].format_spec) == ((2,), ">4")
    assert (template.strings, template.interpolations[0].expression) == (("a", ""), "width + 1")
    assert 't"v={x!r' in inspect.getsource(show)
    assert inspect.getsource(short).strip() == 'lambda x: t"[{x}"'
    """,
)
case(
    15,
    "lazy imports",
    """
    lazy import not_installed
    lazy import wsgiref.util
    lazy import wsgiref.headers
    lazy import xml.dom.minidom as dom
    lazy from colorsys import rgb_to_hsv
    lazy from wave import Wave_read
    lazy import os.path
    def obj(x: Wave_read = None):
        if x:
            return not_installed.answer
        document = dom.parseString("<a/>").firstChild.tagName
        return wsgiref.util.guess_scheme({}), document, rgb_to_hsv(0, 0, 0), os.path.sep
    """,
    """
    import sys
    assert not {"colorsys", "wave", "wsgiref.util"} & sys.modules.keys()
    assert obj() == ("http", "a", (0, 0, 0), "/")
    assert value(obj)["x"] is sys.modules["wave"].Wave_read
    with raises(ImportError, "not_installed"):
        obj(1)
    """,
)
case(
    15,
    "sentinels, frozen dicts and unpacking in comprehensions",
    """
    import dataclasses
    MISSING = sentinel("MISSING", repr="<missing>")
    def flat(rows: list | MISSING = MISSING):
        return None if rows is MISSING else [*row for row in rows]
    table = frozendict(own=[])
    table["own"].append(table)
    obj = MISSING, flat, table, dataclasses.MISSING
    """,
    """
    missing, flat, table, standard = obj
    assert (repr(missing), missing.__name__) == ("<missing>", "MISSING")
    assert standard is dataclasses.MISSING
    assert (flat(missing), flat([[1], [2]]), value(flat)["rows"]) == (None, [1, 2], list | missing)
    assert type(table) is frozendict and table["own"][0] is table
    assert "[*row for" in inspect.getsource(flat)
    """,
)
case(
    14,
    "annotations that name a library beside classes of the notebook",
    """
    import numpy as np
    class Layer:
        weight: np.ndarray
    class obj:
        first: list[tuple[Layer, np.ndarray]]
        second: Layer | np.ndarray
    """,
    """
    layer, array = value(obj)["second"].__args__
    assert value(obj)["first"] == list[tuple[layer, array]] and value(layer) == {"weight": array}
    """,
)
