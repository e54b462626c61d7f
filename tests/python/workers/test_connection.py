"""`Encoder` and `Decoder`."""

import pytest
from processes import python
from toolchain import LAYERS

import ironpickle as ip

DEFINITIONS = """
OFFSET = 0
TABLE = np.zeros(3)
def helper(): return OFFSET
class Base:
    def run(self): return helper() + self.step + self.steps[0] + int(TABLE[0])
class Job(Base):
    step = 1
    steps = [0]
encoder, messages = ip.Encoder(), []
def note(value): messages.append(encoder.dumps(value))
"""
DECODE = "decoder = ip.Decoder(); messages = pickle.loads(data)"


def test_a_definition_crosses_once_and_is_never_stale():
    sent = python(
        DEFINITIONS,
        """
        for change in [
            "", "OFFSET = 10", "Job.step = 2", "Job.steps[0] = 100", "TABLE[0] = 1000",
            "def helper(): return 0", "Base.run = lambda self: -1",
        ]:
            exec(change)
            note(Job()), note(Job())
        assert max(map(len, messages[1::2])) < 150 < min(map(len, messages[::2]))
        send(pickle.dumps(messages))
        """,
    )
    python(
        DECODE,
        """
        results = [decoder.loads(message).run() for message in messages]
        assert results[::2] == results[1::2] == [1, 11, 12, 112, 1112, 1102, -1], results
        """,
        data=sent,
    )


def test_a_closures_code_crosses_once_and_its_values_every_time():
    sent = python(
        DEFINITIONS,
        """
        shared = [0]
        def reader(): return shared
        for shared[0] in range(2):
            note((reader, shared))
        assert b"reader" in messages[1] and b"IPK" not in messages[1]
        send(pickle.dumps(messages))
        """,
    )
    python(
        DECODE,
        """
        for number, (reader, shared) in enumerate(map(decoder.loads, messages)):
            assert reader() is shared and shared == [number]
        """,
        data=sent,
    )


def test_a_plugin_crosses_once_and_a_rebuild_again(build):
    sent = python(
        DEFINITIONS,
        f"""
        for folder in [{str(build.first)!r}, {str(build.second)!r}]:
            plugin = ip.load_plugin(folder + "/libbase.so")
            note(plugin.Counter()), note(plugin.Counter())
        assert max(map(len, messages[1::2])) < 1000 < min(map(len, messages[::2]))
        send(pickle.dumps(messages))
        """,
    )
    python(
        DECODE,
        """
        first, again, rebuilt, rebuilt_again = (type(decoder.loads(one)) for one in messages)
        assert first is again is not rebuilt is rebuilt_again
        """,
        data=sent,
    )


def test_every_order_of_delivery_is_right_or_says_how_to_start_again():
    sent = python(
        DEFINITIONS,
        """
        for OFFSET in (0, 0, 10, 10):
            note(Job())
        encoder.reset()
        note(Job())
        send(pickle.dumps(messages))
        """,
    )
    python(
        DECODE,
        """
        import itertools
        expected, outcomes = [1, 1, 11, 11], set()
        for order in itertools.product(range(4), repeat=4):
            decoder = ip.Decoder()
            for index in order:
                try:
                    assert decoder.loads(messages[index]).run() == expected[index], order
                    outcomes.add((index, "loaded"))
                except ip.LoadError as error:
                    assert "reset()" in str(error)
                    outcomes.add((index, "refused"))
            assert decoder.loads(messages[4]).run() == 11
        assert len(outcomes) == 7
        """,
        data=sent,
    )


def test_a_refused_value_leaves_the_connection_usable():
    class Job:
        pass

    encoder, decoder = ip.Encoder(), ip.Decoder()
    with pytest.raises(ip.SaveError):
        encoder.dumps([Job(), (x for x in ())])
    message = encoder.dumps(Job())
    assert type(decoder.loads(message)) is Job
    assert decoder.loads(ip.dumps([1])) == [1]
    with pytest.raises(ip.IncompatibleError, match="Decoder"):
        ip.loads(message)


def test_both_ends_forget_old_definitions():
    python("""
        encoder, decoder, made = ip.Encoder(), ip.Decoder(), weakref.WeakSet()
        for number in range(9000):
            cls = type("Job", (), {"number": number})
            made.add(cls)
            assert decoder.loads(encoder.dumps(cls())).number == number
        gc.collect()
        assert len(made) < 4200
        """)


@pytest.mark.slow
def test_ten_thousand_round_trips_leave_a_worker_flat():
    sent = python(
        """
        import linecache, threading
        demo = ip.load_plugin("liblayers.so")
        SOURCE = '''class Gain(demo.Linear):
            def forward(self, x):
                with self.lock: return 2 * super().forward(x)'''
        linecache.cache["cell"] = 0, None, SOURCE.splitlines(True), "cell"
        exec(compile(SOURCE, "cell", "exec"))
        gain = Gain(64, 64)
        gain.lock, gain.back = threading.RLock(), demo.Sequential([gain])
        send(ip.dumps(gain.back))
        """,
        files=[LAYERS],
    )
    python(
        """
        import psutil
        me, encoder, decoder = psutil.Process(), ip.Encoder(), ip.Decoder()
        def after(trips):
            for trip in range(trips):
                if trip % 200 == 0:  # Python may leave old cycles for thousands of trips.
                    gc.collect()
                model = decoder.loads(encoder.dumps(ip.loads(ip.dumps(pickle.loads(data)))))
                model = pickle.loads(pickle.dumps(ip.share(model))).get()
                model(np.ones(64, "f4"))
            del model
            gc.collect()
            return np.array([me.memory_info().rss >> 20, me.num_fds(), len(me.memory_maps(False))])
        warm = after(1000)
        growth = after(10_000) - warm
        assert (growth <= [4, 2, 4]).all(), growth
        """,
        data=sent,
    )


def test_a_class_that_another_route_has_changed_is_the_connections_again():
    sent = python(
        DEFINITIONS,
        """
        note(Job())
        Job.step = 2
        messages.append(ip.dumps(Job()))
        Job.step = 1
        note(Job())
        send(pickle.dumps(messages))
        """,
    )
    python(DECODE, "assert [decoder.loads(one).run() for one in messages] == [1, 2, 1]", data=sent)


def test_a_class_is_right_after_a_change_to_one_that_it_reaches_is_undone():
    sent = python(
        DEFINITIONS,
        """
        class Outer:
            def run(self): return Job().run()
        for root in (Outer(), Outer):
            note(root)
            Job.step = 2
            note(Job())
            Job.step = 1
            note(root)
        send(pickle.dumps(messages))
        """,
    )
    python(
        DECODE,
        """
        made = (one() if callable(one) else one for one in map(decoder.loads, messages))
        assert [one.run() for one in made] == [1, 2, 1, 1, 2, 1]
        """,
        data=sent,
    )


def test_classes_that_crossed_apart_share_their_objects_when_they_meet():
    sent = python(
        DEFINITIONS,
        """
        class Left: missing = object()
        class Right: missing = Left.missing
        note(Left), note(Right), note((Left, Right)), note((Left, Right))
        assert len(messages[3]) < 150
        send(pickle.dumps(messages))
        """,
    )
    python(
        DECODE,
        """
        Left, Right = list(map(decoder.loads, messages))[3]
        assert Left.missing is Right.missing
        """,
        data=sent,
    )


SHARING = """
import enum
MODEL, CALLS, SCALE, LOG, TABLE = None, 0, 1, [], np.zeros(4)
def count():
    global CALLS; CALLS += 1
def helper(): pass
def closures():
    total = 0
    def add():
        nonlocal total; total += 1
    class Total:
        def __call__(self): return total
    return add, Total
add, Total = closures()
class Count:
    def __call__(self): return count() or CALLS
class Calls:
    def __call__(self): return CALLS
class Load:
    def __call__(self):
        global MODEL; MODEL = 10
class Indirect:
    def __call__(self): globals()["MODEL"] = 20
class Predict:
    def __call__(self): return MODEL and MODEL * SCALE
class Append:
    def __call__(self, seen=[]): return LOG.append(1) or seen.append(1) or len(LOG + seen)
class Patch:
    def value(self): return 1
    def __call__(self):
        value, Patch.value = self.value(), lambda self: 2
        return value
class Chosen:
    def __init__(self): self.function = helper
    def __call__(self): return self.function is helper
class Sum:
    def __call__(self): return TABLE.sum()
class Fill:
    def __init__(self, part): self.part = part
    def __call__(self): self.part[:] = 1
class Tracked:
    instances = weakref.WeakSet()
    def __init__(self): self.instances.add(self)
    def __call__(self): return self in self.instances
class Counter:
    count = 0
    def __call__(self):
        Counter.count += 1
        return Counter.count
class Colour(enum.Enum):
    RED = 1
    def __call__(self): return vars(self).get("label")
"""


def test_an_encoders_messages_mean_what_those_of_dumps_do():
    sent = python(f"""
        SEQUENCES = [
            ["Count()"] * 3, ["Count"] * 3, ["Append()"] * 3, ["Patch()"] * 3, ["Patch"] * 3,
            ["Counter()", "Counter()", "Counter", "Counter.step = 1; Counter()", "Counter()"],
            ["Predict()", "Load(), Predict()", "Predict()", "Indirect(), Predict()", "Predict()"],
            ["Load(), Predict()", "SCALE = 2; Load(), Predict()"],
            ["Calls()", "count, Calls()", "Calls()"], ["Total()", "add, Total()", "Total()"],
            ["Chosen()"] * 2, ["Sum()", "Fill(TABLE[:2]), Sum()", "Sum()"], ["Tracked()"] * 2,
            ["Colour.RED", "Colour.RED.label = 'red'; Colour.RED"],
        ]
        def messages(steps, dumps):
            scope = {{"__name__": "__main__", "np": np, "weakref": weakref}}
            exec({SHARING!r}, scope)
            for statement, _, values in (step.rpartition("; ") for step in steps):
                exec(statement, scope)
                yield dumps(eval(values, scope))
        send(pickle.dumps([
            (steps, [*messages(steps, ip.dumps)], [*messages(steps, ip.Encoder().dumps)])
            for steps in SEQUENCES
        ]))
        """)
    python(
        """
        def results(messages):
            for value in map(ip.Decoder().loads, messages):
                jobs = value if type(value) is tuple else [value]
                yield [(job() if isinstance(job, type) else job)() for job in jobs]
        pairs = [(steps, [*results(a)], [*results(b)]) for steps, a, b in pickle.loads(data)]
        assert not (wrong := [pair for pair in pairs if pair[1] != pair[2]]), wrong
        """,
        data=sent,
    )


@pytest.mark.parametrize("ends", ["ip, ip", "ip.Encoder(), ip.Decoder()"])
def test_what_a_worker_sets_after_a_change_outlives_the_next_message(ends):
    sent = python(f"""
        writer, _ = {ends}
        class Base: pass
        class Job(Base): count = 0
        messages = [writer.dumps(Job)]
        Base.latest = Job
        send(pickle.dumps([*messages, writer.dumps(Job()), writer.dumps(Job())]))
        """)
    python(
        f"""
        _, reader = {ends}
        first, changed, again = pickle.loads(data)
        Job = reader.loads(first)
        reader.loads(changed)
        Job.count = 6
        assert reader.loads(again).count == 6
        """,
        data=sent,
    )


def test_a_frameworks_tensor_stays_a_view_of_an_array_that_a_class_reads():
    sent = python(
        SHARING,
        """
        from ironpickle._reducing.session import Weight  # What such a tensor reduces to.
        send(ip.Encoder().dumps((Fill(Weight(TABLE[:2])), Sum())))
        """,
    )
    python("assert [job() for job in ip.Decoder().loads(data)] == [None, 2]", data=sent)


def test_a_class_that_the_worker_changes_still_crosses_once():
    python(
        SHARING,
        """
        class Base: table = bytes(5000)
        class Left(Base): pass
        class Right(Base): pass
        encoder = ip.Encoder()
        for value in Count(), Append(), Patch, Sum(), Counter(), (Load(), Predict()), Colour.RED:
            assert len(encoder.dumps(value)) > 200 > len(encoder.dumps(value)), value
        assert len(encoder.dumps(Left())) > 5000 > len(encoder.dumps(Right()))
        """,
    )


def test_what_a_class_cannot_take_along_is_refused_with_its_path_from_the_value():
    class Job:
        rows = (x for x in ())

    errors = []
    for dumps in ip.dumps, ip.Encoder().dumps:
        with pytest.raises(ip.SaveError) as caught:
            dumps({"job": Job()})
        errors.append(str(caught.value))
    assert errors[0] == errors[1]


def test_an_end_that_is_used_inside_its_own_message_raises_and_stays_usable():
    python("""
        import signal
        signal.alarm(30)
        encoder, decoder = ip.Encoder(), ip.Decoder()
        class Nested:
            def __reduce__(self): return len, (encoder.dumps(1),)
        with raises(ip.SaveError, "middle of another message", "ironpickle.dumps"):
            encoder.dumps(Nested())
        class Inner:
            def __reduce__(self):
                return eval, (f"__import__('__main__').decoder.loads({ip.Encoder().dumps(1)})",)
        with raises(ip.LoadError, "middle of another message"):
            decoder.loads(encoder.dumps(Inner()))
        assert decoder.loads(encoder.dumps(2)) == 2
        """)


def test_a_child_can_use_the_ends_that_other_threads_were_using_at_its_fork():
    python("""
        import signal, threading
        encoder, decoder = ip.Encoder(), ip.Decoder()
        inside, done = threading.Semaphore(0), threading.Event()
        def wait(): inside.release(), done.wait()
        class SlowToSave:
            def __reduce__(self): return wait() or (int, ())
        class SlowToLoad:
            def __reduce__(self): return eval, ("__import__('__main__').wait()",)
        threading.Thread(target=encoder.dumps, args=[SlowToSave()]).start()
        threading.Thread(target=decoder.loads, args=[ip.Encoder().dumps(SlowToLoad())]).start()
        inside.acquire(), inside.acquire()
        if not (child := os.fork()):
            signal.alarm(30)
            os._exit(decoder.loads(encoder.dumps(lambda: 7))())
        done.set()
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        """)


def test_a_message_that_is_cut_short_among_its_classes_is_refused():
    class Job:
        pass

    message = ip.Encoder().dumps(Job())
    for size in range(18, 100):
        with pytest.raises(ip.CorruptError):
            ip.Decoder().loads(message[:size])
