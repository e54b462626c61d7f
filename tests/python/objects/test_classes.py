"""What generated classes allow and refuse."""

import abc
import dataclasses
import gc
import pickle
import sys
import weakref

import cloudpickle
import pytest
from processes import python, run, script

import ironpickle as ip


def test_a_plugin_is_a_namespace_of_classes(kit):
    assert issubclass(kit.Square, kit.Shape)
    assert issubclass(kit.Shape, ip.Layer)
    assert "Square(side: float)" in kit.Square.__doc__
    assert "Square" in repr(kit)
    assert kit.digest.startswith("blake2b:")


def test_constructors_take_positions_and_keywords(kit):
    assert [square.side for square in (kit.Square(), kit.Square(2), kit.Square(side=3))] == [
        1,
        2,
        3,
    ]
    assert kit.Point(1, y=2.5).sum() == 3.5
    with pytest.raises(TypeError, match=r"It takes \(side: float64\) or \(\)"):
        kit.Square(width=1)
    with pytest.raises(TypeError, match="expected float64, and got str"):
        kit.Square("wide")
    with pytest.raises(TypeError, match="unexpected or repeated argument 'x'"):
        kit.Point(1, x=2)


def test_the_registry_lists_python_subclasses_and_cpp_creates_them(kit):
    class Cube(kit.Square):
        def forward(self, x):
            return self.side * super().forward(x)

    name = f"{__name__}.{Cube.__qualname__}"
    listed = {one.name: one for one in ip.types()}
    assert (listed[name].origin, listed[name].bases) == ("python", [listed["kit.Square"]])
    assert (listed["kit.Square"].origin, listed["kit.Square"].fields) == (
        "plugin kit",
        ["parent", "side", "weight"],
    )
    cube = kit.Host().create(name, 2)
    assert type(cube) is Cube
    assert cube(1.0) == 8


def test_abstract_classes_cannot_be_instantiated(kit):
    class Unfinished(ip.Layer, abc.ABC):
        pass

    for cls in (ip.Layer, kit.Shape, Unfinished):
        with pytest.raises(TypeError, match="Override forward"):
            cls()


def test_only_forward_can_be_overridden(kit):
    with pytest.raises(TypeError, match=r"cannot replace Square\.reset"):
        type("Resetter", (kit.Square,), {"reset": lambda self: None})
    with pytest.raises(TypeError, match="Assign to it in __init__"):
        type("Shadow", (type("Mixin", (), {"side": 3}), kit.Square), {})
    with pytest.raises(TypeError, match="cannot replace"):
        type("Later", (kit.Square,), {}).reset = None
    for target, name in [
        (kit.Square, "forward"),
        (kit.Square(), "forward"),
        (kit.Square(), "__class__"),
    ]:
        with pytest.raises(TypeError, match="would not see"):
            setattr(target, name, kit.Shape)
    with pytest.raises(TypeError, match="final"):
        type("Child", (kit.Final,), {})
    with pytest.raises(TypeError, match="one C\\+\\+ half"):
        type("Both", (kit.Square, kit.Point), {})


def test_no_object_is_handed_out_without_its_native_half(kit):
    @dataclasses.dataclass
    class Bias(kit.Square):
        amount: float

    class Forgetful(kit.Sized):
        def __init__(self):
            pass

    assert Bias(2).side == 1
    with pytest.raises(TypeError, match="__init__ has not run"):
        kit.Square.__new__(kit.Square).reset()
    with pytest.raises(TypeError, match=r"super\(\).__init__"):
        Forgetful()
    with pytest.raises(TypeError, match="built already"):
        kit.Square(1).__init__(2)


@pytest.mark.parametrize("dumps", [ip.dumps, cloudpickle.dumps])
def test_a_class_with_no_default_constructor_travels_and_runs_its_hook(kit, dumps):
    class Eager(kit.Sized):
        def __getstate__(self):
            return {"wanted": True}

        def __setstate__(self, state):
            self.first = float(self(0.0))

    python(
        "got = pickle.loads(data); assert (got.size, got.first) == (4, 40)", data=dumps(Eager(4))
    )


def test_cpp_calls_an_override_from_many_threads(kit):
    class Counting(kit.Square):
        def forward(self, x):
            calls.append(1)
            return super().forward(x)

    calls = []
    assert kit.Host().on_threads(Counting(2), 16) == 64
    assert len(calls) == 16


def test_an_exception_in_an_override_comes_back_through_cpp(kit):
    class Failing(ip.Layer):
        def forward(self, x):
            raise KeyError("inside")

    class Silent(ip.Layer):
        def forward(self, x):
            pass

    with pytest.raises(KeyError, match="inside"):
        kit.Host().on_threads(Failing(), 2)
    with pytest.raises(TypeError, match=r"Silent\.forward returned None"):
        Silent()(1.0)


def test_python_can_end_while_threads_use_the_model(kit_file):
    code = """
        import threading
        kit = ip.load_plugin("libkit.so")
        class Busy(kit.Square):
            def forward(self, x):
                self.is_running.set()
                return super().forward(x)
        from_cpp, from_python = Busy(1), Busy(1)
        from_cpp.is_running, from_python.is_running = threading.Event(), threading.Event()
        def call_for_ever(layer):
            while True:
                layer(1.0)
        kit.Host().run_for_ever(from_cpp)
        kit.Host().keep(Busy(1))
        threading.Thread(target=call_for_ever, args=(from_python,), daemon=True).start()
        assert from_cpp.is_running.wait(60) and from_python.is_running.wait(60)
    """
    for _ in range(5):
        result = run(script(code), files=[kit_file])
        assert result.returncode == 0, result.stderr
        # Only a thread that was still calling when Python ended gets this error.
        assert b"cannot call Python, which has shut down" in result.stderr


def test_a_half_lives_while_any_cpp_code_holds_it_and_no_longer(kit):
    class Tagged(kit.Square):
        def forward(self, x):
            return self.container.members[0].side

    tagged = Tagged(7)
    tagged.container = kit.Group([tagged])
    half = weakref.ref(tagged)
    kit.Host().keep(tagged)
    del tagged
    gc.collect()
    assert kit.Host().run_kept() == 7
    kit.Host().keep(None)
    gc.collect()
    assert half() is None


def test_cpp_refuses_to_save_a_python_subclass_by_name(kit):
    class Mine(kit.Square):
        pass

    with pytest.raises(ip.SaveError, match=r"Mine.*Python's ironpickle\.dumps"):
        kit.Host().dumps(Mine(1))


def test_a_subclass_may_have_its_own_reducer_unless_cpp_holds_it(kit):
    class Replayed(kit.Square):
        def __reduce__(self):
            return kit.Square, (self.side + 1,)

    assert pickle.loads(ip.dumps(Replayed(1))).side == 2
    with pytest.raises(ip.SaveError, match="__getstate__"):
        ip.dumps(kit.Group([Replayed(1)]))


def test_an_exit_handler_can_wait_for_a_thread_that_calls_cpp(kit_file):
    code = """
import atexit, threading
go = threading.Event()
def work():
    go.wait()
    print(ironpickle.load_plugin("libkit.so").Square(2)(1.0))
thread = threading.Thread(target=work, daemon=True)
atexit.register(lambda: (go.set(), thread.join()))
import ironpickle
thread.start()
"""
    assert run([sys.executable, "-c", code], files=[kit_file]).stdout == b"4.0\n"
