"""Small messages take short cuts, and what those remember must never outlive a change."""

import sys

import pytest
from processes import output_of, python

START = """
import copyreg, types
run_cell('''
SCALE = 3
class Base:
    def size(self): return 1
class Model(Base):
    rate = 2
    table = [1]
    def __init__(self): self.weight = 5
    def run(self): return self.weight * self.rate * SCALE * self.size() * sum(self.table)
offset = 0
def step(): return SCALE + offset
''')
model, array = Model(), np.arange(3.0)
"""

# Each changes something after the short cuts are in use, and says what a receiver must then see.
CHANGES = {
    "a global": ("SCALE = 4", "model.run() == 40 and step() == 4"),
    "a constant of the class": ("Model.rate = 7", "model.run() == 105"),
    "a list in the class": ("Model.table.append(2)", "model.run() == 90"),
    "a method of a base": ("Base.size = lambda self: 2", "model.run() == 60"),
    "a method's code": ("Model.run.__code__ = (lambda self: 9).__code__", "model.run() == 9"),
    "a method that is gone": ("del Base.size", "not hasattr(model, 'size')"),
    "the class's name": ("Model.__qualname__ = 'Other'", "type(model).__qualname__ == 'Other'"),
    "a __getstate__": ("Model.__getstate__ = lambda self: {'weight': 1}", "model.weight == 1"),
    "one instance's own": ("model.__reduce_ex__ = lambda protocol: (int, (8,))", "model == 8"),
    "copyreg": ("copyreg.pickle(Model, lambda it: (int, (8,)))", "model == 8"),
    "register": ("ip.register(Base, lambda it: (int, (8,)))", "model == 8"),
    "copyreg for arrays": ("copyreg.pickle(np.ndarray, lambda it: (int, (8,)))", "array == 8"),
    "cloudpickle's table": (
        "cloudpickle.Pickler.dispatch_table[Model] = lambda it: (int, (8,))",
        "model == 8",
    ),
    "a global that becomes a package": (
        "import xml.dom; offset = xml; step.__code__ = (lambda: offset.dom.__name__).__code__",
        "step() == 'xml.dom'",
    ),
    "a function's attributes": (
        "step.__doc__, step.__module__, step.tag, step.__defaults__ = 'd', None, 1, (2,)",
        "(step.__doc__, step.__module__, step.tag, step.__defaults__) == ('d', None, 1, (2,))",
    ),
}


def test_a_change_after_many_messages_arrives():
    sent = python(
        START,
        f"""
        for name, (change, _) in {CHANGES}.items():
            if os.fork() == 0:
                messages = [ip.dumps((model, step, array)) for _ in range(3)]
                exec(change)
                send(pickle.dumps((name, [*messages, ip.dumps((model, step, array))])))
                sys.stdout.flush()
                os._exit(0)
            os.wait()
        """,
    )
    wrong = python(
        f"""
        import io
        stream = io.BytesIO(data)
        for name, (_, check) in {CHANGES}.items():
            sent_as, (*earlier, last) = pickle.load(stream)
            assert sent_as == name and all(ip.loads(one)[0].run() == 30 for one in earlier)
            model, step, array = ip.loads(last)
            if name != "the class's name" and not eval(check):
                print(name)
            ip._base.stock.forget_classes(lambda cls: True)
            model, step, array = ip.loads(last)
            if not eval(check):
                print(name, "in a new class")
        """,
        data=sent,
    )
    assert wrong == b""


def test_the_first_message_and_the_later_ones_are_the_same_bytes():
    python(
        START,
        """
        import io
        def closure(kept=[]): return lambda x, y=1, *, z=2: (x + SCALE, kept, closure)
        values = [step, closure(), model, Model, array, array[::2], {"all": (step, model, array)}]
        values += [(one, b"x" * 2**22) for one in values]
        def dumped(value):
            ip.dump(value, file := io.BytesIO())
            return file.getvalue()
        for number, value in enumerate(values):
            for write in ip.dumps, dumped:
                ip.register(complex, None)  # It drops the kept plans.
                ip._definitions.functions._users_scopes.clear()
                ip._definitions.classes._outlines.clear()
                assert len({write(value) for _ in range(4)} | {ip.dumps(value)}) == 1, number
        """,
    )


def test_an_engine_writes_built_in_values_as_dumps_does_and_asks_for_persistent_ids():
    python("""
        import io
        ip.install()
        shared = ["é", 1.5]
        for protocol in range(6):
            for value in None, (), {"a": shared, "b": [shared, 2**70, True]}, "x" * 2**21:
                assert cloudpickle.dumps(value, protocol) == ip.dumps(value, protocol)

        class Numbering(cloudpickle.Pickler):
            def persistent_id(self, obj): return 7 if obj == "secret" else None
        file = io.BytesIO()
        dump = eval("lambda one, obj: one.dump(obj)", {"__name__": "ray.cloudpickle"})
        dump(Numbering(file), ["secret"])
        assert b"secret" not in file.getvalue()
        """)


def test_a_persistent_id_may_be_a_built_in_method():
    python("""
        import io
        ip.install()
        for cls in ip.Pickler, cloudpickle.Pickler:
            file = io.BytesIO()
            pickler = cls(file)
            pickler.persistent_id = {"secret": 7}.get
            pickler.dump(("secret", "open"))
            unpickler = pickle.Unpickler(io.BytesIO(file.getvalue()))
            unpickler.persistent_load = str
            assert unpickler.load() == ("7", "open")
        """)


def test_instances_are_written_as_pickle_writes_them():
    python("""
        import argparse, fractions, http.cookiejar, string
        empty, linked = string.Formatter(), argparse.Namespace(a=1)
        linked.me = linked
        value = [empty, linked, http.cookiejar.Absent(), fractions.Fraction(1, 3)]
        for _ in range(3):
            assert ip.dumps(value).endswith(pickle.dumps(value, 5))
        """)


def test_each_load_of_a_function_has_globals_and_cells_of_its_own():
    sent = python("""
        count = 0
        def make(total=0):
            def add():
                global count
                nonlocal total
                count, total = count + 1, total + 1
                return count, total
            return add
        send([ip.dumps(make()) for _ in range(2)][-1])
        """)
    python("assert [ip.loads(data)() for _ in range(3)] == [(1, 1)] * 3", data=sent)


def test_source_comes_back_after_linecache_is_cleared():
    python(
        """
        import inspect, linecache
        for _ in range(3):
            assert "SCALE + offset" in inspect.getsource(ip.loads(data))
            linecache.clearcache()
        """,
        data=python(START, "send(ip.dumps(step))"),
    )


def test_what_is_remembered_keeps_no_class_alive():
    python("""
        def use():
            class Local:
                def method(self): return __class__
            assert len({ip.dumps(Local()) for _ in range(3)}) == 1
            return weakref.ref(Local)
        reference = use()
        gc.collect()
        assert reference() is None
        """)


def test_a_stored_name_that_outlives_its_load_raises():
    python("""
        from ironpickle import _rebuild
        array, _ = ip.loads(ip.dumps([_rebuild.array, np.ones(2)]))
        with raises(ip.LoadError, "has ended"):
            array(0, True)
        """)


@pytest.mark.parametrize(
    ("work", "absent"),
    [
        ("assert ip.loads(pickle.dumps({'a': [1]})) == {'a': [1]}", "ironpickle._rebuild"),
        ("assert ip.loads(ip.dumps(Model())).run()", "numpy"),
        ("assert ip.Decoder().loads(ip.Encoder().dumps(Model())).run()", "numpy"),
        ("ip.install(); import cloudpickle; cloudpickle.dumps(Model)", "numpy"),
    ],
)
def test_only_what_a_value_needs_is_imported(work, absent):
    program = f"""if True:
        import pickle, sys, ironpickle as ip
        class Model:
            table = [1, {{2}}]
            def run(self): return lambda: self
        {work}
        adapters = [one for one in sys.modules if "ironpickle._adapters" in one]
        print({absent!r} in sys.modules, adapters)
        """
    assert output_of([sys.executable, "-c", program]) == b"False []\n"


def test_every_public_name_is_listed_and_has_its_public_home():
    python("""
        assert {*ip.__all__, "open", "reload"} <= set(dir(ip))
        for name in {*ip.__all__, *ip._HOMES} - {"CloudPickler", "DEFAULT_PROTOCOL"}:
            one = getattr(ip, name)
            assert (one.__module__, one.__name__) == ("ironpickle", name)
        with raises(AttributeError, "no attribute 'dumpz'"):
            ip.dumpz
        """)


def test_a_fork_during_another_threads_first_use_can_use_the_package():
    program = """if True:
        import os, signal, sys, threading, time, ironpickle as ip
        threading.Thread(target=lambda: ip.dumps).start()
        while "ironpickle._reducing" not in sys.modules:
            time.sleep(0.001)
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(ip.loads(ip.dumps(lambda: 7))())
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        """
    assert output_of([sys.executable, "-W", "ignore", "-c", program]) == b"7\n"


def test_two_threads_may_be_the_first_to_need_numpy():
    program = """if True:
        import sys, threading, ironpickle as ip
        ip.dumps
        thread = threading.Thread(target=lambda: print(ip.loads(sys.stdin.buffer.read()).sum()))
        thread.start()
        ip.restore, ip.explain, ip.save, ip.fingerprint
        thread.join()
        """
    sent = python("send(ip.dumps(np.ones(3)))")
    assert {output_of([sys.executable, "-c", program], sent) for _ in range(4)} == {b"3.0\n"}
