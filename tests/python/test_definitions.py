"""Classes and functions that go by value."""

import pytest
from processes import python

import ironpickle as ip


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


def test_hooks_see_no_keywords_and_those_that_need_some_are_passed_over(tmp_path):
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
        assert bases.seen == [("A", None)] and not hasattr(A, "anonymous")
        assert type(C) is bases.Meta
        class D(bases.Required, key="d"): pass
        assert D.key == "d"
        """,
        data=sent,
        files=[tmp_path],
    )


WORKER = """
import multiprocessing
worker = multiprocessing.get_context("spawn").Pool(1)
def ask(code, value):
    program = "import ironpickle as ip, builtins; it = ip.loads(data); K = vars(builtins)\\n"
    worker.apply(exec, (program + code, {"data": ip.dumps(value)}))
    return ip.loads(worker.apply(eval, ("__import__('ironpickle').dumps(answer)",)))
"""


def test_a_worker_has_one_live_class():
    python(
        WORKER,
        """
        CELL = '''
        class Job:
            count = 0
            gone = 1
            def run(self): return OFFSET + 1
        '''
        OFFSET = 0
        exec(CELL)
        old = Job()
        ask("K['first'] = it; type(it).count += 5; K['answer'] = None", old)
        back, facts = ask("K['answer'] = it, (type(it) is type(first), it.count)", Job())
        assert facts == (True, 5) and type(back) is Job and Job.count == 0

        echo = "ip.loads(ip.dumps(it)); K['answer'] = first.run(), it.count, hasattr(it, 'gone')"
        Job.run = lambda self: OFFSET + 2
        assert ask(echo, old) == (2, 5, True)
        OFFSET = 10
        del Job.gone
        assert ask(echo, old) == (12, 5, False)
        Job.count = 7
        assert ask(echo, old) == (12, 7, False)

        exec(CELL)
        both = "K['answer'] = [one.run() for one in it], type(it[0]) is type(it[1])"
        assert ask(both, [old, Job()]) == ([12, 11], False)
        """,
    )


def test_a_forked_worker_takes_changes_to_a_class_that_it_inherited():
    python("""
        import multiprocessing
        class Job:
            def run(self): return 1
        ip.dumps(Job)
        worker = multiprocessing.get_context("fork").Pool(1)
        Job.run = lambda self: 2
        run = "__import__('pickle').loads(data).run()"
        assert worker.apply(eval, (run, {"data": ip.dumps(Job())})) == 2
        """)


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


def test_bytecode_of_another_python_never_runs():
    sent = python("""
        sys.version_info = (3, 9, 0)
        messages = [ip.dumps(lambda: 1, 2), pickle.dumps(ip.wrap(lambda: 1)), ip.dumps([1, 2])]
        send(pickle.dumps(messages))
        """)
    python(
        """
        *functions, plain = pickle.loads(data)
        for message in functions:
            with raises(ip.IncompatibleError, "Python 3.9", "Python %d.%d" % sys.version_info[:2]):
                pickle.loads(message)
        assert pickle.loads(plain) == [1, 2]
        """,
        data=sent,
    )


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
            assert "raise ValueError(  # é" in traceback.format_exc()
        made = factory()
        del Model, factory
        gc.collect()
        assert "lambda x: x + 1" in inspect.getsource(made)
        del made
        gc.collect()
        assert not [name for name in linecache.cache if "cell.py" in name]
        """,
        data=python("send(ip.dumps(pickle.loads(data)))", data=sent),
    )


@pytest.mark.parametrize("writer", ["ip", "ip.Encoder()"])
def test_every_message_shares_its_objects_with_its_classes(writer):
    sent = python(f"""
        import threading
        MISSING, LOG = object(), []
        class Field:
            def __init__(self): self.values = weakref.WeakKeyDictionary()
            def __get__(self, obj, cls): return self.values.get(obj)
            def __set__(self, obj, value): self.values[obj] = value
        class Unit: pass
        class Option:
            size, lock, METRE = Field(), threading.Lock(), Unit()
            FACTORS = {{METRE: 1.0}}
            def __init__(self): self.value, self.unit, self.size = MISSING, self.METRE, 3
            def check(self):
                LOG.append(self.value is MISSING and self.FACTORS[self.unit] == 1)
        def task(option):
            option.check()
            return LOG
        writer = {writer}
        send(pickle.dumps([writer.dumps((task, Option())) for _ in range(3)]))
        """)
    python(
        """
        decoder, options, locks = ip.Decoder(), [], set()
        for task, option in map(decoder.loads, pickle.loads(data)):
            assert task(option) == [True]
            options.append(option), locks.add(option.lock)
        assert len(locks) == 1
        assert options[0].size == 3
        assert b"IPC" in data or [one.size for one in options] == [3, 3, 3]
        """,
        data=sent,
    )


def test_a_load_that_failed_leaves_nothing_half_built(tmp_path):
    (tmp_path / "helper.py").write_text("VALUE = 1")
    sent = python(
        """
        import helper
        def main(first=True):
            return Job.steps[0](False) if first else helper.VALUE
        class Job:
            steps = [main]
        send(ip.dumps(main))
        """,
        files=[tmp_path],
    )
    python(
        f"""
        with raises(ModuleNotFoundError):
            ip.loads(data)
        sys.path.append({str(tmp_path)!r})
        assert ip.loads(data)() == 1
        """,
        data=sent,
    )


def test_a_local_class_takes_no_changes_where_it_was_defined():
    class Job:
        count = 0

        def __init__(self):
            super().__init__()

    message, method = ip.dumps(Job()), Job.__init__
    Job.count = 5
    assert (type(ip.loads(message)), Job.count, Job.__init__) == (Job, 5, method)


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
