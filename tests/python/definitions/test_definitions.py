"""Classes and functions that go by value."""

from processes import python


def test_a_class_has_the_same_attributes_slots_and_behaviour():
    sent = python("""
        import dataclasses, enum, typing
        T = typing.TypeVar("T")
        @dataclasses.dataclass(frozen=True, slots=True, order=True)
        class Point:
            x: int
            y: int = 2
        class Base:
            __slots__ = ("a", "__hidden")
            limit = 1
        class Child(Base):
            __slots__ = "b"
            limit = 1
            class Inner: pass
        class Box(typing.Generic[T]):
            z = 1
            a = 2
        class Planet(enum.Enum):
            EARTH = (5.9, 6.3)
            HOME = (5.9, 6.3)
            def __init__(self, mass, radius): self.mass = mass
        class Mode(enum.IntFlag):
            R = 1; W = 2; RW = 3
        class Pair(typing.NamedTuple):
            left: int
            right: int = 0
        child = Child()
        child.a, child.b, child._Base__hidden = 1, 2, 3
        send(ip.dumps((Point(1), child, Box[int](), Planet.HOME, Mode.RW, Pair(1))))
        """)
    python(
        """
        import dataclasses
        point, child, box, planet, mode, pair = pickle.loads(data)
        assert dataclasses.astuple(point) == (1, 2) and point < dataclasses.replace(point, y=3)
        assert not hasattr(point, "__dict__") and not hasattr(child, "__dict__")
        assert (child.a, child.b, child._Base__hidden) == (1, 2, 3)
        assert "limit" in vars(type(child)) and child.Inner.__qualname__ == "Child.Inner"
        assert box.__orig_class__ == type(box)[int]
        assert [name for name in vars(type(box)) if len(name) == 1] == ["z", "a"]
        assert planet.mass == 5.9 and list(type(planet).__members__) == ["EARTH", "HOME"]
        assert mode is mode.R | mode.W and pair._replace(right=4) == (1, 4)
        """,
        data=sent,
    )


def test_a_class_has_what_its_hooks_gave_it_on_the_sender_whatever_its_keywords(tmp_path):
    (tmp_path / "bases.py").write_text("""
seen = []
class Optional:
    def __init_subclass__(cls, key=None):
        seen.append((cls.__name__, key))
        cls.key = key
        if key is None:
            cls.anonymous = True
class Required:
    def __init_subclass__(cls, *, key):
        cls.key = key
class Meta(type):
    def __new__(meta, name, bases, namespace, *, key):
        return super().__new__(meta, name, bases, namespace | {"key": key})
""")
    sent = python(
        """
        import bases
        class A(bases.Optional, key="a"): pass
        class B(bases.Required, key="b"): pass
        class C(metaclass=bases.Meta, key="c"): pass
        send(ip.dumps([A, B, C]))
        """,
        files=[tmp_path],
    )
    python(
        """
        import bases
        A, B, C = pickle.loads(data)
        assert pickle.loads(data) == [A, B, C] and [A.key, B.key, C.key] == ["a", "b", "c"]
        assert bases.seen == [("A", "a")] and not hasattr(A, "anonymous")
        assert type(C) is bases.Meta
        class D(bases.Required, key="d"): pass
        assert D.key == "d"
        """,
        data=sent,
        files=[tmp_path],
    )


def test_a_missing_module_is_named_with_the_remedy(tmp_path):
    (tmp_path / "helper.py").write_text("def double(x): return 2 * x")
    model = """
        import helper
        class Model:
            def run(self): return helper.double(4)
        """
    for value in ("Model()", "helper.double"):
        sent = python(model, f"send(ip.dumps({value}))", files=[tmp_path])
        python(
            """
            for kind in (ip.LoadError, ModuleNotFoundError):
                with raises(kind, "'helper'", "register_pickle_by_value(helper)"):
                    ip.loads(data)
            """,
            data=sent,
        )
    sent = python(
        model, "ip.register_pickle_by_value(helper); send(ip.dumps(Model()))", files=[tmp_path]
    )
    python("assert pickle.loads(data).run() == 8", data=sent)


def test_source_is_there_after_two_hops_and_goes_with_its_code(tmp_path):
    (tmp_path / "cell.py").write_text('''
class Model:
    def fail(self):
        """Two
        lines."""
        raise ValueError(  # é
            "no"
        )
def factory():
    return lambda x: x + 1
''')
    sent = python(
        "exec(compile(open('cell.py').read(), 'cell.py', 'exec'))",
        "send(ip.dumps((Model, factory)))",
        files=[tmp_path],
    )
    python(
        """
        import inspect, linecache, traceback
        Model, factory = pickle.loads(data)
        assert inspect.getsourcelines(Model.fail)[1] == 3
        assert inspect.getsource(Model.fail).endswith('"no"\\n        )\\n')
        try:
            Model().fail()
        except ValueError:
            assert "raise ValueError(\\n" in traceback.format_exc()
        made = factory()
        del Model, factory
        gc.collect()
        assert "lambda x: x + 1" in inspect.getsource(made)
        del made
        ip._base.shared_code.recent.clear()
        ip._definitions.source_table._compiled_row.cache_clear()  # Of another Python's messages.
        gc.collect()
        assert not [name for name in linecache.cache if "cell.py" in name]
        """,
        data=python("send(ip.dumps(pickle.loads(data)))", data=sent),
    )


def test_enums_keep_what_their_own_new_made():
    sent = python("""
        import dataclasses, datetime, enum
        class Code(bytes, enum.Enum):
            def __new__(cls, value, label):
                member = bytes.__new__(cls, [value])
                member._value_, member.label = value, label
                return member
            TWO = 2, "two"
        @dataclasses.dataclass(frozen=True)
        class Size:
            width: int
            height: int
        class Screen(Size, enum.Enum):
            SMALL = 3, 4
        class Day(datetime.date, enum.Enum):
            FIRST = 2020, 1, 2
        class Colour(enum.StrEnum):
            RED = enum.auto()
        class Step(enum.Enum):
            ONE = enum.member(lambda: 1)
        send(ip.dumps([Code.TWO, Screen.SMALL, Day.FIRST, Colour.RED, Step.ONE]))
        """)
    python(
        """
        code, screen, day, colour, step = pickle.loads(data)
        assert (bytes(code), code.value, code.label) == (b"\\2", 2, "two") and type(code)(2) is code
        assert (screen.height, day.day, colour, step.value()) == (4, 2, "red", 1)
        """,
        data=sent,
    )


def test_a_generic_class_that_needs_a_keyword_can_be_subscripted_in_its_own_message():
    sent = python("""
        from typing import Generic, TypeVar
        class Named:
            def __init_subclass__(cls, *, name, **rest):
                super().__init_subclass__(**rest)
                cls.name = name
        class Box(Named, Generic[TypeVar("T")], name="box"):
            def names(self): return self.name, IntBox.name, IntBox.__orig_bases__ == (Box[int],)
        class IntBox(Box[int], name="int"): pass
        send(ip.dumps(Box()))
        """)
    python("assert ip.loads(data).names() == ('box', 'int', True)", data=sent)


def test_a_worker_pickles_what_it_received_with_stock_pickle():
    sent = python("""
        import enum
        class Mode(enum.Enum): FAST = 1
        class Job:
            class Options: pass
            def __init__(self): self.mode, self.options = Mode.FAST, Job.Options()
        class Taken: pass
        send(ip.dumps((Job(), Taken)))
        """)
    python(
        """
        def __getattr__(name):
            if name != "lazy": raise AttributeError(name)
            return 1
        Taken, main = "the worker's own", sys.modules["__main__"]
        job, _ = ip.loads(data)
        assert not hasattr(main, "Job")
        again, cls = pickle.loads(pickle.dumps((job, type(job))))
        assert type(again) is cls is type(job) and again.mode is job.mode
        assert (main.Taken, main.lazy) == ("the worker's own", 1) and "Job" not in globals()
        del job, again, cls
        gc.collect()
        assert not hasattr(main, "Job")
        """,
        data=sent,
    )
