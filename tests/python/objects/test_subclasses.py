"""Python and C++ in one object: generated classes and bound ones, sent by us and by cloudpickle."""

import dataclasses

import pytest
from processes import python


@dataclasses.dataclass
class Route:
    """Fills in what differs between the two kinds of class, and between the two senders."""

    bound: bool
    sender: str
    library: object

    def fill(self, code):
        words = (
            ("area(self)", "super().area()")
            if self.bound
            else ("forward(self, x)", "super().forward(x)")
        )
        return (
            code.replace("OVERRIDE", words[0])
            .replace("INHERITED", words[1])
            .replace("DUMPS", f"{self.sender}.dumps")
        )

    def notebook(self, code, data=b""):
        load = (
            "import shapes as lib; ip.register_pickle_by_value(lib)"
            if self.bound
            else "lib = ip.load_plugin('libkit.so')"
        )
        return python(load, self.fill(code), data=data, files=[self.library])

    def worker(self, data, code):
        # cloudpickle names an extension module, so its worker must have that installed.
        files = [self.library] if self.bound and self.sender == "cloudpickle" else []
        return python("got = pickle.loads(data)", self.fill(code), data=data, files=files)


@pytest.fixture(params=["generated-ip", "generated-cloudpickle", "bound-ip", "bound-cloudpickle"])
def route(request, kit_file, shapes_file):
    kind, sender = request.param.split("-")
    return Route(kind == "bound", sender, shapes_file if kind == "bound" else kit_file)


TWICE = """
        class Twice(lib.Square):
            def OVERRIDE:
                return 2 * INHERITED
"""


def test_a_class_alone_arrives_with_the_workers_own_base_and_metaclass(route):
    data = route.notebook(TWICE + "        send(DUMPS((Twice, lib.Group)))")
    route.worker(
        data,
        """
        Twice, Group = got
        lib = sys.modules[Group.__module__]
        assert Twice.__bases__ == (lib.Square,) and type(Twice) is type(lib.Square)
        assert Group([Twice(3)]).total() == 18
        """,
    )


def test_an_instance_survives_a_second_hop(route):
    data = route.notebook(TWICE + "        send(DUMPS(lib.Group([Twice(3), lib.Square(1)])))")
    data = route.worker(data, "assert got.total() == 19; got.members[0].side = 2; send(DUMPS(got))")
    route.worker(data, "assert got.total() == 9")


def test_abstract_methods_mix_in(route):
    data = route.notebook(
        """
        class Merged(type(lib.Square), abc.ABCMeta): pass
        class Scaled(lib.Square, abc.ABC, metaclass=Merged):
            @abc.abstractmethod
            def factor(self): ...
            def OVERRIDE:
                return self.factor() * INHERITED
        class Tenfold(Scaled):
            def factor(self):
                return 10
        send(DUMPS((Scaled, lib.Group([Tenfold(2)]))))
        """
    )
    route.worker(
        data,
        f"""
        Scaled, group = got
        assert group.total() == 40 and isinstance(group.members[0], Scaled)
        assert Scaled.__abstractmethods__ == {{"factor"}}
        if not {route.bound}:
            with raises(TypeError, "abstract", "factor"):
                Scaled(1)
        """,
    )


def test_a_subclass_of_the_abstract_base_travels(route):
    data = route.notebook(
        """
        class Seven(lib.Shape):
            def OVERRIDE:
                return 7.0
        send(DUMPS(lib.Group([Seven()])))
        """
    )
    route.worker(data, "assert got.total() == 7")


@pytest.mark.parametrize("own_getstate", [False, True])
def test_both_halves_return_and_init_does_not_run_again(route, own_getstate):
    data = route.notebook(
        f"""
        class Labelled(lib.Square):
            __slots__ = ("slot",)
            def __init__(self, side, label):
                assert "IS_SENDER" in os.environ
                super().__init__(side)
                self.label, self.slot = label, [label]
            if {own_getstate}:
                def __getstate__(self):
                    return self.__dict__
        os.environ["IS_SENDER"] = "1"
        send(DUMPS(Labelled(3, "three")))
        """
    )
    route.worker(
        data,
        f"""
        assert (got.side, got.label) == (3, "three")
        assert getattr(got, "slot", None) == (None if {own_getstate} else ["three"])
        """,
    )


def test_setstate_finds_the_native_half_and_the_children_whole(route):
    data = route.notebook(
        """
        class Offset(lib.Square):
            def OVERRIDE:
                return self.by + INHERITED
        class Checked(lib.Square):
            def __setstate__(self, state):
                vars(self).update(state, seen=self.side + state["group"].total())
        child, checked = Offset(2), Checked(100)
        child.by, checked.group = 1, lib.Group([child])
        send(DUMPS(lib.Group([checked])))
        """
    )
    route.worker(data, "assert got.members[0].seen == 105")


def test_an_instance_that_only_cpp_holds_keeps_its_python_half(route):
    data = route.notebook(
        """
        class Offset(lib.Square):
            def OVERRIDE:
                return self.by + INHERITED
        group = lib.Group([Offset(2), lib.Square(1)])
        group.members[0].by = 10
        group.members[1].note = "plain"
        gc.collect()
        assert group.total() == 15
        send(pickle.dumps([DUMPS(group), DUMPS(group)]))
        """
    )
    route.worker(
        data,
        """
        for group in map(pickle.loads, got):
            gc.collect()
            assert (group.total(), group.members[0].by, group.members[1].note) == (15, 10, "plain")
        """,
    )


@pytest.mark.parametrize("points_back", [False, True])
def test_dropping_the_container_frees_both_halves(route, points_back):
    check = f"""
        witness = lib.Square(1)
        witness.parent = group
        if {points_back}:
            group.members[0].container = group
        half = weakref.ref(group.members[0])
        gc.collect()
        assert group.total() == 18
        del group
        gc.collect()
        assert half() is None and witness.parent is None
    """
    data = route.notebook(
        TWICE + "        group = lib.Group([Twice(3)]); send(DUMPS(group))" + check
    )
    route.worker(
        data, "        group, got = got, None; lib = sys.modules[type(group).__module__]" + check
    )


@pytest.mark.parametrize("root", ["first", "second", "holder", "child"])
def test_a_shared_child_is_one_object_from_every_root(route, root):
    data = route.notebook(
        TWICE
        + f"""
        child, holder = Twice(1), Twice(2)
        first, second = lib.Group([child]), lib.Group([child, holder])
        holder.favourite = child
        child.parent = first
        child.others = [first, second]
        send(DUMPS({root}))
        """
    )
    route.worker(
        data,
        f"""
        child = got.members[0] if hasattr(got, "members") else getattr(got, "favourite", got)
        gc.collect()
        first, second = child.others
        holder = second.members[1]
        assert got is {root} and child.parent is first
        assert first.members[0] is second.members[0] is holder.favourite is child
        assert second.total() == 10
        """,
    )


def test_every_protocol_works(route):
    data = route.notebook(
        TWICE
        + """
        group = lib.Group([Twice(3)])
        group.members[0].container = group
        send(pickle.dumps([DUMPS(group, protocol) for protocol in range(6)]))
        """
    )
    route.worker(
        data,
        """
        for group in map(pickle.loads, got):
            assert group.total() == 18 and group.members[0].container is group
        """,
    )


def test_copies_are_shallow_or_deep(route):
    route.notebook(
        TWICE
        + """
        twice = Twice(3)
        group = twice.container = lib.Group([twice, twice])
        shallow = copy.copy(twice)
        assert type(shallow) is Twice and shallow.side == 3 and shallow.container is group
        assert copy.copy(group).members[0] is twice
        deep = copy.deepcopy(group)
        twice.side = 0
        assert deep.total() == 36 and shallow.side == 3
        assert deep.members[0] is deep.members[1] and deep.members[0].container is deep
        assert pickle.loads(pickle.dumps(deep, 1)).total() == 36
        """
    )


def test_rubbish_state_raises_and_leaves_the_object_usable(route):
    route.notebook(
        TWICE
        + """
        twice = Twice(3)
        _, _, (node, _), _, _, fill = twice.__reduce_ex__(2)
        for rubbish in [1, "text", b"bytes", (), (1, 2), [None], (1, 2, 3)]:
            with raises(TypeError):
                twice.__setstate__(rubbish)
        nodes = [1, (), node[:3], ([], b"", [], []), ([], node[1], [1], []), ([], node[1], [], [1])]
        for rubbish in [None, (), *[(one,) for one in nodes], (lib.Group([]).__reduce__()[2][0],)]:
            with raises(ip.LoadError):
                fill(twice, rubbish)
        assert lib.Group([twice]).total() == 18
        """
    )


def test_a_class_that_refers_to_the_root_loses_no_state(route):
    data = route.notebook(
        """
        class Scaled(lib.Square):
            scale = 1
            def OVERRIDE:
                return root.scale * self.child.scale * INHERITED
        root = Scaled(1)
        root.scale, root.child = 10, Scaled(1)
        root.child.scale = 2
        send(DUMPS((root, lib.Group)))
        """
    )
    route.worker(data, "root, Group = got; assert Group([root]).total() == 20")


def test_a_sibling_is_whole_before_another_object_uses_it(route):
    data = route.notebook(
        """
        class Named(lib.Square):
            name = "unset"
            def __hash__(self):
                return hash(self.name)
        first, second = Named(1), Named(2)
        second.name = "second"
        first.rates = {second: 0.1}
        send(DUMPS(lib.Group([first, second])))
        """
    )
    route.worker(data, "first, second = got.members; assert first.rates[second] == 0.1")


def test_a_later_mixins_state_hooks_and_unusual_attributes_are_kept(route):
    data = route.notebook(
        """
        import threading
        class Locked:
            def __getstate__(self):
                return {"count": self.count}
            def __setstate__(self, state):
                vars(self).update(state, lock=threading.Lock())
        class Guarded(lib.Square, Locked):
            pass
        guarded, plain = Guarded(1), lib.Square(1)
        guarded.count, guarded.lock = 3, threading.Lock()
        object.__setattr__(plain, "tag", 4)
        send(DUMPS((guarded, plain)))
        """
    )
    route.worker(data, "assert (got[0].count, got[0].lock.locked(), got[1].tag) == (3, False, 4)")


@pytest.mark.parametrize("generation", [0, 1, 2])
def test_a_cycle_through_cpp_is_freed_as_early_as_a_python_one(route, generation):
    route.notebook(
        TWICE
        + f"""
        gc.disable()
        kept, dropped = lib.Group([Twice(3)]), lib.Group([Twice(3)])
        kept.members[0].container, dropped.members[0].container = kept, dropped
        half = weakref.ref(dropped.members[0])
        for younger in range({generation}):
            gc.collect(younger)
        del dropped
        gc.collect({generation})
        assert half() is None
        assert kept.total() == 18 and kept.members[0].container is kept
        """
    )


def test_an_old_container_keeps_its_young_member(route):
    route.notebook(
        TWICE
        + """
        gc.disable()
        group = lib.Group([])
        gc.collect()
        group.members = [Twice(3)]
        group.members[0].own = [group.members[0]]
        for generation in range(3):
            gc.collect(generation)
            assert group.total() == 18 and group.members[0].own[0] is group.members[0]
        """
    )


def test_dropped_models_do_not_wait_for_the_collector(route):
    route.notebook(
        TWICE
        + """
        gc.disable()
        data, halves = DUMPS(lib.Group([Twice(1)])), []
        for _ in range(50):
            halves += [weakref.ref(Twice(1)), weakref.ref(pickle.loads(data).members[0])]
        assert sum(half() is not None for half in halves) < 5
        """
    )
