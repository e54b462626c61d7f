"""Subclasses of classes whose library knows nothing of ironpickle."""

import functools
from pathlib import Path

import nanobind
import pytest
from processes import python
from toolchain import PYTHON, Toolchain, in_parallel

NANOBIND = Path(nanobind.__file__).parent


@pytest.fixture(scope="module")
def vendors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendors")
    nano = [
        f"-isystem{NANOBIND}/include",
        f"-isystem{NANOBIND}/ext/robin_map/include",
        NANOBIND / "src/nb_combined.cpp",
        "-Wno-error",
    ]
    build = Toolchain().library
    return in_parallel(
        lambda: build(folder / "a/vendor.so", "vendor_pybind11.cpp", *PYTHON),
        lambda: build(folder / "b/vendor.so", "vendor_nanobind.cpp", *PYTHON, *nano),
    )


@pytest.fixture(params=[0, 1], ids=["pybind11", "nanobind"])
def run(request, vendors):
    return functools.partial(python, "import vendor", files=[vendors[request.param]])


SUBCLASS = """
class Stepper(vendor.Counter):
    __slots__ = ("slot", "__dict__")
    def __init__(self, start, step):
        assert os.environ.get("SENDER"), "__init__ ran again"
        super().__init__(start)
        self.step, self.slot, self.me = step, "s", self
    def add(self, more):
        return super().add(more * self.step)
os.environ["SENDER"] = "1"
"""
WHOLE = "assert (it.add(2), it.slot, it.me) == (11, 's', it)"


def test_a_class_and_an_instance_survive_two_hops(run):
    sent = run(SUBCLASS, "send(ip.dumps((Stepper, Stepper(5, 3))))")
    relayed = run("send(ip.dumps(pickle.loads(data)))", data=sent)
    run(
        """
        cls, it = pickle.loads(data)
        assert type(it) is cls and cls.__bases__ == (vendor.Counter,)
        assert type(cls) is type(vendor.Counter)
        """,
        WHOLE,
        data=relayed,
    )


def test_a_merged_metaclass_derives_from_the_real_one(run):
    sent = run("""
        if type(vendor.Counter).__name__.startswith("nb_"):
            with raises(TypeError):  # nanobind allows a class no second base.
                class Mixed(vendor.Counter, abc.ABC): pass
            class Mixed(vendor.Counter): pass
        else:
            class Meta(type(vendor.Counter), abc.ABCMeta): pass
            class Mixed(vendor.Counter, abc.ABC, metaclass=Meta): pass
        send(ip.dumps((type(Mixed), Mixed(4))))
        """)
    run(
        """
        meta, it = pickle.loads(data)
        assert type(type(it)) is meta and issubclass(meta, type(vendor.Counter)) and it.add(1) == 5
        """,
        data=sent,
    )


@pytest.mark.parametrize(
    "methods",
    [
        "Stepper.__getstate__ = lambda self: self.__dict__",
        """
        Stepper.__getstate__ = lambda self: [self.step]
        Stepper.__setstate__ = lambda self, state: setattr(self, "step", state[0] + self.count - 5)
        """,
        """
        def set_both(self, state):
            vendor.Counter.__setstate__(self, state[0])
            self.step = state[1]
        Stepper.__getstate__ = lambda self: (vendor.Counter.__getstate__(self), self.step)
        Stepper.__setstate__ = set_both
        """,
    ],
    ids=["only its dict", "only its half", "both halves"],
)
def test_both_halves_return_whatever_the_subclass_exports(run, methods):
    sent = run(SUBCLASS, methods, "send(ip.dumps(Stepper(5, 3)))")
    run("assert pickle.loads(data).add(2) == 11", data=sent)


def test_every_protocol_works_and_rubbish_raises(run):
    sent = run(
        SUBCLASS,
        "send(pickle.dumps([ip.dumps([Stepper(5, 3), vendor.Counter(7)], p) for p in range(6)]))",
    )
    run(
        f"""
        for message in pickle.loads(data):
            it, base = pickle.loads(message)
            {WHOLE}
            assert base.count == 7
        with raises(ip.LoadError, "ironpickle.register"):
            ip._rebuild.make("native", type(it), vendor.Counter, "rubbish")
        """,
        data=sent,
    )


def test_a_base_without_state_is_refused_with_the_call_that_mends_it(run):
    sent = run("""
        class Labelled(vendor.Opaque):
            def __init__(self):
                super().__init__(7)
                self.label = "seven"
        things = {"a": [Labelled()]}
        for protocol in (1, 5):
            with raises(ip.SaveError, 'things["a"][0]', "register(vendor.Opaque, lambda"):
                ip.dumps(things, protocol)
        class Rebuilt(Labelled):
            __getstate__ = lambda self: 0
            def __setstate__(self, state): self.__init__()
        assert ip.loads(ip.dumps(Rebuilt())).secret == 7
        ip.register(vendor.Opaque, lambda obj: (vendor.Opaque, (obj.secret,)))
        send(ip.dumps([Labelled(), vendor.Opaque(8)]))
        """)
    run(
        """
        it, base = pickle.loads(data)
        assert (type(it).__name__, it.secret, it.label, base.secret) == ("Labelled", 7, "seven", 8)
        """,
        data=sent,
    )


def test_native_functions_methods_enums_and_exceptions_are_the_workers_own(run):
    sent = run("""
        with raises(ip.SaveError, "PyCapsule at value[0]"):
            ip.dumps([vendor.capsule])
        counter = vendor.Counter(1)
        held = vendor.twice, vendor.Counter.add, counter.add, counter, vendor.Mode.exact
        send(ip.dumps((*held, vendor.Failure("why"))))
        """)
    run(
        """
        twice, add, bound, counter, mode, failure = pickle.loads(data)
        assert twice is vendor.twice and add is vendor.Counter.add and mode is vendor.Mode.exact
        assert bound(2) == 3 == counter.count
        assert type(failure) is vendor.Failure and failure.args == ("why",)
        """,
        data=sent,
    )
