"""Python implements C++ interfaces, and calls their functions. See `native/interfaces.cpp`."""

import gc
import inspect
import pickle
import pydoc
import sys
import weakref
from unittest import mock

import cloudpickle
import numpy as np
import pytest
from once import built_once
from processes import python
from toolchain import IRONPICKLE, Toolchain

import ironpickle as ip


@pytest.fixture(scope="module")
def rl(tmp_path_factory):
    def build(folder):
        Toolchain().library(folder / "librl.so", "interfaces.cpp", *IRONPICKLE)

    return ip.load_plugin(built_once(tmp_path_factory, "interfaces", build) / "librl.so")


@pytest.fixture
def maze_class(rl):
    class Maze(rl.Env):
        def step(self, action, frame):
            frame.time += action
            frame.pixels.append(frame.time / 2)
            return rl.Step(self.seed + 0.5, False)

    return Maze


def test_cpp_calls_an_override_which_changes_the_callers_own_argument(rl, maze_class):
    maze = maze_class(seed=2)
    assert rl.Runner(maze).run(steps=3) == (7.5, 3, [0.5, 1.0, 1.5], 7)
    assert maze.resets == 1


@pytest.mark.parametrize("dumps", [ip.dumps, cloudpickle.dumps])
def test_a_worker_calls_the_overrides_from_its_own_threads(rl, maze_class, dumps):
    class Wide(maze_class):
        def size(self):
            return super().size() + self.more

    wide = Wide(seed=1)
    wide.more = 7
    check = """
        runner, discount, run = pickle.loads(data)
        assert runner.run_on_threads(4) == 4 * 50 * 1.5 * 10 and runner.env.twice() == 20
        assert discount(8.0, steps=2) == 2 and run(1)[:2] == (1.5, 1)
    """
    runner = rl.Runner(wide)
    python(check, data=dumps((runner, rl.discount, runner.run)))


def test_a_pure_virtual_must_be_overridden_and_has_no_super(rl):
    class Idle(rl.Env):
        pass

    class Lazy(rl.Env):
        def step(self, action, frame):
            return super().step(action, frame)

    for cls in (rl.Env, Idle):
        with pytest.raises(TypeError, match="Override step"):
            cls()
    with pytest.raises(NotImplementedError, match=r"rl\.Env is abstract, so it has no step"):
        rl.Runner(Lazy()).run(1)


def test_super_reaches_the_nearest_cpp_class_through_either_base(rl):
    class Long(rl.Walk):
        def step(self, action, frame):
            return super().step(10 * action, frame)

        def weigh(self, event):
            return 2 * super().weigh(event)

        def bonus(self):
            return super().bonus() + 1

    assert rl.Runner(Long(4)).run(2) == (2, 20, [], 7)
    assert (rl.notify(Long(4)), rl.notify(rl.Walk())) == (111, 105)
    assert Long(4).twice() == 8


def test_an_interface_with_a_protected_destructor_is_subclassed_and_travels(rl):
    class Loud(rl.Observer):
        def bonus(self):
            return 1000

    python(
        "notify, loud = ip.loads(data); assert notify(loud) == 1005",
        data=ip.dumps((rl.notify, Loud())),
    )


def test_one_python_method_takes_all_overloads_of_a_virtual(rl, maze_class):
    seen = []

    class Seeded(maze_class):
        def reset(self, *seed):
            seen.append(seed)
            super().reset(*seed)

    env = Seeded()
    rl.reseed(env, 9)
    rl.reseed(None, 1)
    rl.Runner(env).run(0)
    assert (seen, env.seed, env.resets) == ([(9,), ()], 9, 1)


def test_an_override_that_comes_or_goes_later_is_followed(rl, maze_class):
    class Mixin:
        pass

    class Late(Mixin, maze_class):
        pass

    env, other = Late(), Late()
    assert env.twice() == other.twice() == 6
    Mixin.size = lambda self: 4
    assert env.twice() == 8
    del Mixin.size
    assert env.twice() == 6
    with mock.patch.object(env, "size", return_value=5):
        assert (env.twice(), other.twice()) == (10, 6)
    assert env.twice() == 6


def test_a_virtual_with_no_override_runs_no_python(rl, maze_class):
    env = maze_class()
    env.twice()
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        env.twice()
    finally:
        sys.setprofile(None)
    assert "call" not in events
    assert events


def test_what_cpp_would_not_see_is_refused(rl):
    with pytest.raises(TypeError, match=r"cannot replace Env\.twice.*IRONPICKLE_VIRTUALS"):
        type("Bad", (rl.Walk,), {"twice": lambda self: 0})
    with pytest.raises(TypeError, match="would not see a new size"):
        rl.Walk().size = lambda: 0
    with pytest.raises(TypeError, match=r"would not see a new Walk\.size"):
        rl.Walk.size = lambda self: 0
    with pytest.raises(TypeError, match="derives from both"):
        type("Both", (rl.Env, rl.Observer), {})


def test_containers_text_and_spans_that_are_passed_by_reference_change_both_ways(rl):
    class Filler(rl.Observer):
        def fill(self, values, text, view):
            super().fill(values, text, view)
            values.append(2)
            text.value += "p"
            view[1] = 2

    assert rl.fill(Filler()) == ([0, 1, 2], "acp", [1, 2])
    with pytest.raises(TypeError, match=r"ironpickle\.Reference"):
        rl.Walk().fill([], "text", [0])
    Filler.fill = lambda self, values, text, view: view.clear()
    with pytest.raises(ip.Error, match="length of a view from 2 to 0"):
        rl.fill(Filler())


def test_a_set_or_a_dict_passes_by_reference_only_where_it_can_hold_every_change(rl):
    def fitting():
        return {"set": {5}, "bag": [1], "map": {5: 6}, "pairs": [(1, 1)]}

    given = fitting()
    rl.add_keys(**given)
    assert given == {"set": {1, 5}, "bag": [1, 1], "map": {1: 2, 5: 6}, "pairs": [(1, 1), (1, 2)]}
    for narrow in [{"bag": {1}}, {"map": {(5, 6)}}, {"pairs": {1: 1}}, {"pairs": {(1, 1)}}]:
        with pytest.raises(TypeError, match="Pass a list, or"):
            rl.add_keys(**fitting() | narrow)
    with pytest.raises(TypeError, match="Pass a list, or"):
        rl.repeat({1}, [])


def test_keys_that_python_takes_as_equal_are_not_merged_into_a_set_that_was_passed(rl):
    keys, listed = {1.0}, [1.0]
    with pytest.raises(ValueError, match="Python takes as equal"):
        rl.add_keys(keys, [], {}, [])
    rl.add_keys(listed, [], {}, [])
    assert (repr(keys), repr(listed)) == ("{1.0}", "[1, 1.0]")


def test_a_list_that_is_passed_for_two_references_gets_the_changes_to_both(rl):
    values = [0]
    rl.repeat(values, values)
    assert values == [0, 1, 2]


def test_views_pointers_and_unknown_types_reach_an_override_and_its_super(rl):
    kept = []

    class Wordy(rl.Observer):
        def describe(self, word, frame, log):
            kept.append(log)
            return super().describe(word.upper(), frame, log) + "!"

    assert rl.describe(Wordy()) == "native!:AT-1"
    assert rl.describe(Wordy(), frame=rl.Frame(time=4)) == "native!:AT4"
    with pytest.raises(ReferenceError, match="for one call"):
        rl.Walk().describe("", None, kept[0])


def test_an_argument_that_outlives_its_call_becomes_a_frozen_copy(rl):
    class Keeper(rl.Env):
        def step(self, action, frame):
            frame.time += 1
            self.frames.append(frame)
            return rl.Step(0, False)

    keeper = Keeper()
    keeper.frames = []
    assert rl.Runner(keeper).run(3)[1] == 3
    assert [frame.time for frame in keeper.frames] == [1, 2, 3]
    with pytest.raises(TypeError, match="a change to it would be lost"):
        keeper.frames[0].time = 0


def test_an_override_returns_references_that_last(rl, maze_class):
    class Named(maze_class):
        def name(self):
            return "a name too long for a small string, " * 2

        def last(self):
            return self.frame

    env = Named()
    env.frame = rl.Frame(time=1)
    assert rl.names(env) == 2 * env.name()
    assert rl.touch_last(env) == env.frame.time == 2
    env.frame = 5
    with pytest.raises(TypeError, match="cannot refer to a int"):
        rl.touch_last(env)


def test_exceptions_keep_their_classes_through_the_other_language(rl, maze_class):
    class Strict(maze_class):
        def check(self, action):
            if action < 0:
                raise KeyError(action)
            super().check(action)

    runner = rl.Runner(Strict())
    assert (runner.attempt(1), runner.attempt(9)) == ("passed", "OutOfBounds: no such action")
    assert runner.attempt(-1).startswith("KeyError: -1")
    with pytest.raises(KeyError):
        rl.check(runner.env, -1)
    with pytest.raises(IndexError, match="no such action"):
        rl.check(runner.env, 9)


def test_an_error_in_a_noexcept_override_reaches_the_caller_or_the_hook(
    rl, maze_class, monkeypatch
):
    class Broken(maze_class):
        def size(self):
            return 1 // 0

    with pytest.raises(ZeroDivisionError):
        Broken().twice()
    reported = set()
    monkeypatch.setattr(sys, "unraisablehook", lambda event: reported.add(event.exc_type))
    assert rl.Runner(Broken()).run_on_threads(1) == 0
    assert reported == {ZeroDivisionError}


def test_a_result_of_the_wrong_type_names_the_override(rl, maze_class):
    maze_class.step = lambda self, action, frame: None
    with pytest.raises(TypeError, match=r"Maze\.step: expected rl\.Step, and got NoneType"):
        rl.Runner(maze_class()).run(1)


def test_an_object_keeps_what_its_constructor_took_by_reference(rl):
    frame = rl.Frame(time=1)
    watcher, alive = rl.Watcher(frame), weakref.ref(frame)
    frame.time, frame.note = 2, "so that it lasts as long as its C++ half"
    del frame
    gc.collect()
    assert alive() is not None
    assert watcher.time() == 2
    del watcher
    gc.collect()
    gc.collect()
    assert alive() is None


def test_an_object_keeps_an_argument_for_as_long_as_it_holds_its_address(rl, maze_class):
    frame, env = rl.Frame(time=40), maze_class()
    frame.note = "so that it lasts as long as its C++ half"
    pacer, alive = rl.Pacer(frame), [weakref.ref(frame), weakref.ref(env)]
    pacer.follow(env)
    del frame, env
    gc.collect()
    assert (pacer.total(), [one() is not None for one in alive]) == (43, [True, True])
    pacer.follow(None)
    gc.collect()
    assert [one() is not None for one in alive] == [True, False]


def test_a_destructor_can_join_a_thread_that_calls_an_override(rl):
    check = """
        import threading
        rl, called = ip.loads(data), threading.Event()

        class Busy(rl.Walk):
            def size(self):
                return called.set() or 0

        pacer = rl.Pacer(rl.Frame())
        pacer.follow(Busy())
        pacer.start()
        called.wait()
        gone = weakref.ref(pacer)
        del pacer
        gc.collect()
        assert gone() is None
    """
    python(check, data=ip.dumps(rl))


def test_a_functor_with_a_protected_constructor_is_subclassed_but_not_handed_over(rl):
    class Square(rl.Cost):
        def __call__(self, x):
            return x * x + len(self.frames())

    assert (rl.evaluate(Square(scale=2)), rl.evaluate(Square(2), "note")) == (10, 110)
    Square.clone = lambda self: Square(self.scale)
    with pytest.raises(TypeError, match="returned a new Square as a raw pointer"):
        rl.evaluate(Square(2))


@pytest.mark.parametrize("anew", [False, True])
def test_a_change_to_a_tensor_by_reference_arrives_or_raises(rl, anew):
    for values in (np.array([1.0, 3.0]), np.array([1, 3], ">f8")):
        rl.halve(values, anew)
        assert values.tolist() == [0.5, 1.5]
    values.flags.writeable = False
    for fixed in (values, [1.0, 3.0]):
        with pytest.raises(ValueError, match="cannot be written"):
            rl.halve(fixed, anew)
    rl.halve([0.0], anew)


def test_a_method_can_be_referred_to_weakly(rl):
    walk = rl.Walk(3)
    assert weakref.WeakMethod(walk.twice)()() == 6


def test_an_object_of_another_build_is_refused_with_the_way_to_move_it():
    source = "struct A { int n = %d; int of(A& a) { return a.n; } };"
    source += 'IRONPICKLE_TYPE(A, "A", field("n", &A::n), method("of", &A::of));'
    old, new = (ip.compile_plugin(source % n) for n in (1, 2))
    with pytest.raises(TypeError, match=r"another build of A.*reload"):
        new.A().of(old.A())


def test_functions_and_static_methods_take_keywords_defaults_and_overloads(rl):
    assert (rl.discount(8), rl.discount(steps=3, reward=8)) == (4, 1)
    assert (rl.kind(1), rl.kind(1.0), rl.kind(value=1, suffix="s")) == ("int", "double", "doubles")
    assert (rl.Walk.longest(), rl.Walk().longest(limit=1)) == (8, 2)
    assert (rl.Walk(2).name(), rl.Walk(word="w", length=2).name()) == ("walk", "w")
    assert (rl.Walk().scaled(), rl.Walk().scaled(extra=[])) == (4.5, 2.5)
    for args, keywords in [((), {}), ((1, 2, 3), {}), ((1,), {"reward": 1}), ((1,), {"x": 1})]:
        with pytest.raises(TypeError, match=r"takes \(reward: float64, steps: int32\) or"):
            rl.discount(*args, **keywords)
    with pytest.raises(OverflowError):
        rl.discount(1.0, 2**40)
    assert pickle.loads(pickle.dumps(rl.discount)) is rl.discount
    assert not any("function" in one.name for one in ip.types())


def test_classes_methods_and_functions_have_signatures(rl, maze_class):
    class Own(rl.Walk):
        def __init__(self, size=3):
            super().__init__(size)

    expected = {
        rl.discount: "(reward: float, steps: int = Ellipsis) -> float",
        rl.Walk().scaled: "(by: float = 0.5, extra: collections.abc.Iterable[int] = [1, 2])"
        " -> float",
        rl.Env.step: "(self, action: int, frame: Frame) -> Step",
        rl.Walk.longest: "(limit: int = 4) -> int",
        rl.Step: "(reward: float, done: bool)",
        maze_class: "(seed: int = Ellipsis, resets: int = Ellipsis)",
        Own: "(size=3)",
        rl.kind: "(*args, **keywords)",
    }
    assert {one: str(inspect.signature(one)) for one in expected} == expected
    text = pydoc.render_doc(rl.Walk, renderer=pydoc.plaintext)
    assert "Walk(length: int, word: str = 'walk')" in text
    assert "reset(self, arg0: int, /)" in text
    assert "kind(value: float, suffix: str = '') -> str" in pydoc.render_doc(rl.kind)
