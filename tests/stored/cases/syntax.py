"""What the syntax of each Python makes. It is text here, since every Python reads this file."""

import dataclasses
import inspect
import sys
import textwrap
import typing

import pytest
from forms import Message


class Variables(Message):
    def make(self):
        parameters = typing.ParamSpec("P")
        return parameters, parameters.args, typing.TypeVarTuple("Ts")

    def check(self, value):
        parameters, arguments, rest = value
        assert (repr(parameters), arguments) == ("~P", parameters.args)
        assert (type(rest), rest.__name__) == (typing.TypeVarTuple, "Ts")


class Cell(Message):
    def make(self):
        scope = {"__name__": "__main__"}
        exec(compile(textwrap.dedent(self.cell), "<cell>", "exec"), scope)
        return scope["value"]


class Generics(Cell):
    python = 3, 12
    cell = """
        type Tree[T: int] = T | list[Tree[T]]
        def first[U: Missing](tree: Tree[U]):
            return tree[0]
        value = first, Tree
    """

    def check(self, value):
        first, tree = value
        [t], [u] = tree.__type_params__, first.__type_params__
        assert (first([4]), first.__annotations__) == (4, {"tree": tree[u]})
        assert (tree.__value__, t.__bound__) == (t | list[tree[t]], int)
        with pytest.raises(NameError, match="Missing"):
            _ = u.__bound__


class LazyAnnotations(Cell):
    python = 3, 14
    cell = """
        import dataclasses
        @dataclasses.dataclass
        class Link:
            next: Link | None = None
            def rest(self, items: Missing):
                return items[1:]
        value = Link(Link())
    """

    def check(self, value):
        cls = type(value)
        assert (value.next.next, value.rest("abc")) == (None, "bc")
        assert inspect.get_annotations(cls) == {"next": cls | None}
        assert inspect.get_annotations(cls, format=4) == {"next": "Link | None"}
        assert inspect.get_annotations(cls.rest, format=4) == {"items": "Missing"}
        assert cls.__dataclass_fields__["next"].type.evaluate() == cls | None


class LazyAnnotationsForAnyPython(Message):
    python = 3, 14

    def make(self):
        @dataclasses.dataclass
        class Link:
            next: Link | None = None  # noqa: F821

            def rest(self, items: Missing):  # noqa: F821
                return items[1:]

        return Link(Link())

    def check(self, value):
        cls = type(value)
        assert (value.next.next, value.rest("abc")) == (None, "bc")
        assert inspect.get_annotations(cls) == {"next": cls | None}
        as_text = {"format": 4} if sys.version_info >= self.python else {}
        assert inspect.get_annotations(cls.rest, **as_text) == {"items": "Missing"}


class LazyImports(Cell):
    python = 3, 15
    cell = """
        lazy from colorsys import rgb_to_hsv
        GREY = sentinel("GREY")
        def hue(*colour):
            return rgb_to_hsv(*colour)[0] if len(set(colour)) > 1 else GREY
        value = hue, GREY
    """

    def check(self, value):
        hue, grey = value
        assert (hue(0, 1, 1), hue(1, 1, 1), repr(grey)) == (0.5, grey, "GREY")
