"""Subclasses of the classes of SWIG, Boost.Python and Cython."""

import pytest
from bridges import assert_arrives, assert_model_arrives, receiver, sender_for

pytestmark = pytest.mark.slow

# The same classes as SWIG's built-in types, which can have no Python in them.
BUILTIN = """
build("./_bare.so", "bare.i", '%module(directors="1") bare' + INTERFACE + '''
%extend Scale {
  PyObject* __reduce__() {
    PyObject* cls = PyObject_GetAttrString(PyImport_AddModule("bare"), "Scale");
    return Py_BuildValue("(N(d))", cls, $self->factor);
  }
}''', first=["swig", "-c++", "-python", "-builtin", "bare.i"], sources=["bare_wrap.cxx"])
import bare as native
"""


@pytest.fixture
def swig(tmp_path_factory):
    return sender_for(tmp_path_factory, "SWIG subclass")


@pytest.fixture
def boost(tmp_path_factory):
    return sender_for(tmp_path_factory, "Boost.Python subclass")


@pytest.fixture(params=["SWIG", "Boost.Python", "Cython"])
def sender(request, tmp_path_factory):
    return sender_for(tmp_path_factory, f"{request.param} subclass")


def test_a_model_runs_without_its_files_and_cpp_calls_its_override(sender):
    assert_model_arrives(sender)


def test_a_subclass_keeps_its_class_its_attributes_and_the_bases_state(sender):
    assert_arrives(
        """
        class Tagged(Shifted):
            __slots__ = () if Shifted.__itemsize__ else ("slot",)  # Boost.Python allows none.
        it, base = Tagged(0.5), native.Scale(2.0)
        it.shift, it.slot, it.me, it.calls, base.calls = 10, "s", it, 4, 5
        value = it, base, it.run, native.Scale.run, native.Scale.version, native.twice
        def check(value):
            it, base, bound, run, version, twice = value
            assert type(it) is Tagged and (it.slot, it.me, it.calls) == ("s", it, 4)
            assert bound(1) == run(it, 1) == 14 and bound.__self__ is it
            assert (base.run(1), base.calls, version(), twice(2)) == (3, 5, 3, 4)
        """,
        sender=sender,
    )


WITHOUT_STATE = """
class Loud(native.Opaque):
    def __init__(self):
        super().__init__(7)
        self.volume = 2
    def tell(self):
        return self.secret * self.volume
held = {"it": Loud()}
held["it"].volume = 3
with raises(ip.SaveError, 'at held["it"]', "ironpickle.register"):
    ip.dumps(held)
ip.register(native.Opaque, lambda obj: (native.Opaque, (obj.secret,)))
"""


def test_a_base_without_pickle_support_is_refused_until_it_is_registered(sender):
    sent = sender(WITHOUT_STATE, "send(pickle.dumps([ip.dumps(held, one) for one in range(6)]))")
    receiver(
        """
        for message in pickle.loads(data):
            it = pickle.loads(message)["it"]
            assert (type(it).__name__, it.volume, it.ask()) == ("Loud", 3, 21)
        """,
        data=sent,
    )


def test_a_subclass_of_a_built_in_type_of_swigs_travels_in_either_way(swig):
    sent = swig(
        BUILTIN,
        WITHOUT_STATE,
        """
        class Called(native.Scale):
            shift: float = 1
            calls = property(lambda self: "hidden")
            def __init__(self):
                super().__init__(3)
                self.shift = 10
            def one(self, x): return self.factor * x + self.shift
            def __call__(self, x): return self.run(x)
        send(ip.dumps((Called(), held["it"])))
        """,
    )
    receiver(
        """
        for _ in range(2):
            called, loud = pickle.loads(data)
            assert (called(1), called.calls, loud.ask()) == (14, "hidden", 21)
        """,
        data=sent,
    )


@pytest.mark.parametrize("tool", ["SWIG", "Boost.Python"])
def test_a_reducer_that_builds_only_a_cpp_base_is_refused(tool, tmp_path_factory):
    sender_for(tmp_path_factory, f"{tool} subclass")(
        WITHOUT_STATE,
        """
        with raises(ip.SaveError, "a Derived at", "only a part of it"):
            ip.dumps([native.Derived()])
        """,
    )


def test_a_constructor_still_makes_what_cannot_travel(sender):
    assert_arrives(
        """
        class Streaming(native.Scale):
            def __init__(self, factor):
                super().__init__(factor)
                self.rows, self.label = (row for row in [1, 2]), "new"
        value = Streaming(2.0)
        value.label = "changed"
        if native.__name__ == "typed":  # Cython's own reduction takes the whole dictionary.
            value.rows = iter([1])
        def check(it):
            assert (it.run(1), it.label, next(it.rows)) == (3, "changed", 1)
        """,
        sender=sender,
    )


@pytest.mark.parametrize(
    "methods",
    [
        "Shifted.__getstate__ = lambda self: {'shift': self.shift}",
        """
        Shifted.__getstate__ = lambda self: [self.shift]
        Shifted.__setstate__ = lambda self, state: setattr(self, "shift", state[0])
        """,
        """
        def __getstate__(self):
            return native.Scale.__getstate__(self), self.shift
        def __setstate__(self, state):
            native.Scale.__setstate__(self, state[0])
            self.shift = state[1]
        Shifted.__getstate__, Shifted.__setstate__ = __getstate__, __setstate__
        Shifted.__getinitargs__ = lambda self: (0,)
        """,
    ],
    ids=["only its dict", "only its half", "both halves"],
)
def test_both_halves_of_boosts_return_whatever_the_subclass_exports(boost, methods):
    assert_arrives(
        methods,
        """
        value, model.calls, model.rows = model, 4, (row for row in ())
        def check(it):
            assert (it.run(1), it.calls) == (4.5, 4)
        """,
        sender=boost,
    )


def test_boosts_enums_are_the_receivers_own(boost):
    assert_arrives(
        """
        value = native.Scale.Mode.exact, native.Scale.Mode(7), native.Scale.Mode
        def check(value):
            exact, unnamed, Mode = value
            assert exact is Mode.exact and Mode is native.Scale.Mode
            assert type(unnamed) is Mode and unnamed == 7
        """,
        sender=boost,
    )


def test_swigs_variables_are_the_receivers_and_its_pointers_are_refused(swig):
    assert_arrives(
        """
        with raises(ip.SaveError, "raw pointer at value[0]", "int *"):
            ip.dumps([native.raw()])
        value = native.cvar
        def check(variables):
            assert variables is native.cvar
        """,
        sender=swig,
    )


def test_pickle_support_that_loses_swigs_director_is_refused(swig):
    swig(
        """
        def __setstate__(self, state):
            self.this = native.Scale(state[0]).this
        native.Scale.__setstate__ = __setstate__
        with raises(ip.LoadError, "would not call the overrides of Shifted", "ironpickle.register"):
            ip.loads(ip.dumps(model))
        """
    )


def test_cythons_fused_functions_travel_and_its_closures_are_refused(tmp_path_factory):
    assert_arrives(
        """
        with raises(ip.SaveError, "closure 'adder.<locals>.<lambda>' at value[0]", "Send a Python"):
            ip.dumps([native.adder(1)])
        half = native.Fused().half
        value = native.twice, native.twice["double"], half, half["double"]
        def check(value):
            assert [repr(function(3)) for function in value] == ["6", "6.0", "1.5", "1.5"]
        """,
        sender=sender_for(tmp_path_factory, "Cython subclass"),
    )
