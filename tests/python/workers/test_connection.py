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
            for _ in range(trips):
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
