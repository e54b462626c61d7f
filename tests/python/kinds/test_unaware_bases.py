"""A subclass keeps its class and attributes, though its base's reduction knows nothing of it."""

import pytest
from processes import python

import ironpickle as ip

TAGGED = """
import array, collections, datetime, decimal, fractions, functools, io, itertools, pathlib, random
import struct, uuid

def tagged(base, *args):
    class Tagged(base):
        def __new__(cls, *, tag=None):
            return base.__new__(cls, *args if base.__new__ is not object.__new__ else ())
        def __init__(self, *, tag):
            if base.__init__ is not object.__init__:
                base.__init__(self, *args)
            vars(self).update(tag=tag, cycle=[self])
    return Tagged(tag=base.__name__)
"""


def test_subclasses_of_standard_classes_keep_their_attributes_whatever_their_constructors_take():
    sent = python(
        TAGGED,
        """
        cases = [
            (datetime.datetime, 2020, 2, 3, 4), (datetime.date, 2020, 2, 3),
            (datetime.timedelta, 5), (decimal.Decimal, "1.50"), (fractions.Fraction, 2, 3),
            (collections.defaultdict, list, {1: [2]}), (collections.Counter, "aab"),
            (collections.OrderedDict, {2: 1, 1: 2}), (collections.deque, [1, 2], 3),
            (set, [1]), (frozenset, [1]), (bytearray, b"ab"), (array.array, "i", [1]),
            (pathlib.PurePosixPath, "/a/b"), (uuid.UUID, "1" * 32), (np.float64, 1.5),
        ]
        pairs = [(tagged(*case), case[0](*case[1:])) for case in cases]
        send(pickle.dumps([ip.dumps(pairs, protocol) for protocol in (2, 5)]))
        """,
    )
    python(
        """
        for message in pickle.loads(data):
            for one, plain in pickle.loads(message):
                assert type(one).__bases__ == (type(plain),) and one == plain, plain
                assert one.tag == type(plain).__name__ and one.cycle[0] is one
                for name in ("maxlen", "default_factory"):
                    assert getattr(one, name, None) == getattr(plain, name, None)
        """,
        data=sent,
    )


def test_a_subclasss_methods_do_not_run_before_it_has_its_attributes():
    sent = python("""
        import collections, random
        class Recent(collections.OrderedDict):
            def __init__(self, room=1):
                self.room = room
            def __setitem__(self, key, value):
                super().__setitem__(key, value)
                if len(self) > self.room:
                    self.popitem(last=False)
        class Dice(random.Random):
            __slots__ = ("sides",)
            def __init__(self, sides):
                self.sides = sides
                super().__init__()
            def seed(self, _): super().seed(self.sides)
        recent, dice = Recent(3), Dice(6)
        recent.update(a=1, b=2, c=3)
        dice.random()
        send(ip.dumps((recent, dice, copy.copy(dice.getstate()))))
        """)
    python(
        """
        recent, dice, state = pickle.loads(data)
        assert list(recent) == ["a", "b", "c"] and dice.sides == 6 and dice.getstate() == state
        """,
        data=sent,
    )


def test_a_constructor_runs_again_to_make_what_does_not_travel():
    sent = python("""
        import collections, datetime, sqlite3
        class Stored(collections.defaultdict):
            def __init__(self, factory=None):
                super().__init__(factory)
                self.label = None
                self.connect()
            def connect(self): self.db = sqlite3.connect(":memory:")
        class Numbered(collections.Counter):
            def __init__(self, *args):
                self.numbers = (n for n in range(3))
                super().__init__(*args)
        class Indexed(collections.OrderedDict):
            def __init__(self): self.keys_by_value = {}
            def __setitem__(self, key, value):
                self.keys_by_value[value] = key
                super().__setitem__(key, value)
            def __getstate__(self): return None
        class Zone(datetime.tzinfo):
            def __new__(cls):
                if "only" not in vars(cls):
                    cls.only = super().__new__(cls)
                return cls.only
        stored, indexed = Stored(list), Indexed()
        stored.label, stored[1], indexed["a"] = "mine", [2], 5
        assert ip.loads(ip.dumps(Zone())) is Zone()
        send(ip.dumps((stored, Numbered("aab"), indexed)))
        """)
    python(
        """
        stored, numbered, indexed = pickle.loads(data)
        assert (stored.label, stored[1], stored[2]) == ("mine", [2], [])
        assert stored.db.execute("select 1").fetchone() == (1,)
        assert numbered == {"a": 2, "b": 1} and next(numbered.numbers) == 0
        assert indexed == {"a": 5} and indexed.keys_by_value == {5: "a"}
        """,
        data=sent,
    )


def test_a_constructors_own_arguments_and_items_are_not_added_twice():
    sent = python("""
        import collections
        class Lists(collections.defaultdict):
            def __init__(self, *args, **kwargs): super().__init__(list, *args, **kwargs)
        class Window(collections.deque):
            def __init__(self, *args): super().__init__(*args, maxlen=2)
        class Seeded(collections.deque):
            def __init__(self, most=1): super().__init__([0], most)
        send(ip.dumps((Lists(a=[1]), Window("abc"), Seeded(None))))
        """)
    python(
        """
        lists, window, seeded = pickle.loads(data)
        assert (lists["a"], lists["b"], list(window), window.maxlen) == ([1], [], ["b", "c"], 2)
        assert (list(seeded), seeded.maxlen) == ([0], None)
        """,
        data=sent,
    )


def test_a_mapping_that_is_its_own_dict_stays_so():
    sent = python("""
        import collections
        def make(base, *args):
            class Open(base):
                def __init__(self, *args):
                    super().__init__(*args)
                    self.__dict__ = self
            class Named(Open):
                def __init__(self, *, name): super().__init__(*args)
            return Open(*args), Named(name="n")
        ordered, default = collections.OrderedDict, collections.defaultdict
        send(ip.dumps(make(ordered, {"a": 1}) + make(default, int, {"a": 1})))
        """)
    python("assert all(vars(one) is one and one.a == 1 for one in pickle.loads(data))", data=sent)


def test_a_container_that_wraps_its_items_keeps_them():
    sent = python("""
        import collections
        class Boxed(collections.OrderedDict):
            def __init__(self, name): self["a"] = "xy"
            def __setitem__(self, key, value): super().__setitem__(key, [value])
            def __getitem__(self, key): return super().__getitem__(key)[0]
            def items(self): return [(key, self[key]) for key in self]
        class Bag(set):
            def __init__(self, items): super().__init__((one,) for one in items)
            def __iter__(self): return (one for (one,) in super().__iter__())
        class Line(collections.deque):
            def __init__(self): self.append("xy")
            def append(self, one): super().append([one])
            def __iter__(self): return (one for (one,) in super().__iter__())
        send(ip.dumps((Boxed("b"), Bag(["xy"]), Line())))
        """)
    python(
        """
        boxed, bag, line = pickle.loads(data)
        assert [boxed["a"], *iter(bag), *line] == ["xy"] * 3
        """,
        data=sent,
    )


def test_subclasses_of_arrays_and_of_cython_classes_keep_their_attributes():
    sent = python("""
        import pandas, scipy.spatial
        class Measured(np.ndarray):
            def __array_finalize__(self, source): self.label = getattr(source, "label", None)
        class Masked(np.ma.MaskedArray): pass
        class Places(scipy.spatial.KDTree): pass
        class Pause(pandas.Timedelta): pass
        class Noise(np.random.Generator): pass
        things = [
            np.arange(6).view(Measured)[::2], Masked([1, 2], mask=[0, 1]), Places([[0], [4]]),
            Pause(days=2), Noise(np.random.PCG64(1)),
        ]
        things[2].tree
        for thing in things:
            thing.label = type(thing).__name__
        send(ip.dumps(things))
        """)
    python(
        """
        measured, masked, places, pause, noise = things = pickle.loads(data)
        assert [one.label for one in things] == [type(one).__name__ for one in things]
        assert measured.tolist() == [0, 2, 4] and masked.tolist() == [1, None]
        assert places.query([3])[1] == 1 and pause.days == 2
        assert noise.random() == np.random.default_rng(1).random()
        """,
        data=sent,
    )


def test_what_a_base_or_a_getstate_leaves_out_stays_out():
    sent = python("""
        import decimal, enum, logging, multiprocessing.shared_memory as shared
        class Price(decimal.Decimal):
            def __getstate__(self): return {"currency": self.currency}
        price = Price(2)
        price.currency, price.rows = "EUR", (x for x in ())
        class Block(shared.SharedMemory): pass
        block = Block(create=True, size=8)
        try:
            block.label = "mine"
            assert ip.loads(ip.dumps(block)).label == "mine"
        finally:
            block.unlink()
        class Log(logging.Logger): pass
        logging.setLoggerClass(Log)
        log = logging.getLogger("mine")
        log.rows = price.rows
        send(ip.dumps((price, log)))
        """)
    python(
        """
        price, log = pickle.loads(data)
        assert price == 2 and vars(price) == {"currency": "EUR"} and log.name == "mine"
        """,
        data=sent,
    )


def test_a_refusal_names_the_attribute_of_a_subclass():
    class Tally(bytearray):
        def __init__(self):
            self.rows = (x for x in ())

    tally = Tally()
    with pytest.raises(ip.SaveError, match=r"a generator at tally\.rows:"):
        ip.dumps(tally)


def test_a_reducer_that_is_registered_for_a_base_keeps_a_subclass_or_says_that_it_cannot():
    sent = python("""
        import sqlite3
        class Feed:
            def __init__(self, size): self.size, self.rows = size, (x for x in range(size))
        class Named(Feed):
            def __init__(self, name):
                super().__init__(2)
                self.name = name
        class Notes(sqlite3.Connection): pass
        notes = Notes(":memory:")
        notes.owner = "me"
        ip.register(Feed, lambda feed: (Feed, (feed.size,)))
        messages = []
        for make in (sqlite3.Connection, Notes, sqlite3.connect):
            ip.register(sqlite3.Connection, lambda _: (make, (":memory:",)))
            messages.append(ip.dumps((Named("n"), notes)))
        send(pickle.dumps(messages))
        """)
    python(
        """
        *whole, from_factory = pickle.loads(data)
        for named, notes in map(pickle.loads, whole):
            assert (type(named).__name__, named.name, list(named.rows)) == ("Named", "n", [0, 1])
            assert (type(notes).__name__, notes.owner) == ("Notes", "me")
            assert notes.execute("select 1").fetchone() == (1,)
        with raises(ip.LoadError, "Notes made a Connection", "ironpickle.register"):
            ip.loads(from_factory)
        """,
        data=sent,
    )


def test_subclasses_of_property_classmethod_and_staticmethod_travel():
    sent = python("""
        class bounded(property):
            def __init__(self, most):
                super().__init__(lambda it: it._level, self.put, doc="How full it is")
                self.most = most
            def put(self, obj, level): obj._level = min(level, self.most)
        class documented(property): pass
        class factory(classmethod):
            __slots__ = ("order",)
        class pure(staticmethod): pass
        class Tank(abc.ABC):
            level = bounded(9)
            @documented
            def kind(self):
                "Its class"
                return Tank
            @factory
            def empty(cls): return cls()
            @pure
            def litres(gallons): return 4 * gallons
            @classmethod
            def plain(cls): ...
            empty.order, plain.order = 1, 2
        send(ip.dumps((Tank.kind, Tank)))
        """)
    python(
        """
        kind, Tank = pickle.loads(data)
        tank, own = Tank.empty(), vars(Tank)
        tank.level = 20
        assert (tank.level, tank.kind, tank.litres(2)) == (9, Tank, 8)
        assert kind is Tank.kind and kind.__doc__ == "Its class"
        assert (own["empty"].order, own["plain"].order) == (1, 2)
        assert type(own["litres"]).__name__ == "pure"
        """,
        data=sent,
    )


def test_a_struct_travels_and_so_do_its_methods_and_subclasses():
    sent = python(TAGGED, "send(ip.dumps([struct.Struct('>H').pack, tagged(struct.Struct, '<i')]))")
    python(
        """
        pack, layout = pickle.loads(data)
        assert pack(1) == bytes([0, 1]) and (layout.size, layout.tag) == (4, "Struct")
        """,
        data=sent,
    )
