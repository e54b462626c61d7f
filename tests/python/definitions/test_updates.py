"""What a message does to a class that its receiver has already."""

import pickle
import sys

import pytest
from processes import ONE_PYTHON, python

import ironpickle as ip

WORKER = '''
import subprocess
SERVE = """
import builtins, pickle, sys, ironpickle as ip
while sys.stdin.buffer.peek():
    code, data = pickle.load(sys.stdin.buffer)
    exec(code, {"ip": ip, "it": ip.loads(data), "K": vars(builtins)})
    pickle.dump(ip.dumps(answer), sys.stdout.buffer), sys.stdout.flush()
"""
program = os.environ.get("IRONPICKLE_RECEIVER", sys.executable)
worker = subprocess.Popen([program, "-c", SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
def ask(code, value):
    pickle.dump((code, ip.dumps(value)), worker.stdin), worker.stdin.flush()
    return ip.loads(pickle.load(worker.stdout))
'''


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
        run_cell(CELL)
        old = Job()
        ask("K['first'] = it; type(it).count += 5; K['answer'] = None", old)
        back, facts = ask("K['answer'] = it, (type(it) is type(first), it.count)", Job())
        assert facts == (True, 5) and type(back) is Job and Job.count == 0

        echo = "ip.loads(ip.dumps(it)); K['answer'] = first.run(), it.count, hasattr(it, 'gone')"
        assert ask(echo, old) == (1, 5, True)
        for change, expected in [
            ("Job.run = lambda self: OFFSET + 2", (2, 0, True)),
            ("OFFSET = 10", (12, 0, True)),
            ("del Job.gone", (12, 0, False)),
            ("Job.count = 7", (12, 7, False)),
        ]:
            assert ask("type(it).count += 1; K['answer'] = it.count", old) > 0
            run_cell(change)
            assert ask(echo, old) == expected, change

        run_cell(CELL)
        both = "K['answer'] = [one.run() for one in it], type(it[0]) is type(it[1])"
        assert ask(both, [old, Job()]) == ([12, 11], False)
        """,
    )


def test_a_class_has_one_pickle_on_every_hop():
    sent = python("""
        OFFSET = 3
        class Job:
            count = 0
            def run(self): return OFFSET + self.count
        send(ip.dumps(Job))
        """)
    hop = "send(ip.dumps(ip.loads(data)))"
    assert python(hop, data=sent, interpreter=sys.executable) == sent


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
        assert [one.size for one in options] == [3, 3, 3]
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


@pytest.mark.parametrize(
    "start",
    [
        "global TABLE; TABLE = [7]",
        "TABLE.append(7)",
        "fill()",
        "Lazy.first = lambda self: 7",
    ],
)
def test_a_flag_never_outlives_what_was_set_with_it(start):
    sent = python(f"""
        TABLE = []
        def fill(): TABLE.append(7)
        class Lazy:
            ready = False
            def first(self): return TABLE[0]
            def run(self):
                if not Lazy.ready:
                    {start}
                    Lazy.ready = True
                return self.first()
        send(ip.dumps(Lazy()))
        """)
    python("assert [pickle.loads(data).run() for _ in range(3)] == [7, 7, 7]", data=sent)


def test_cached_methods_sets_and_proxies_are_one_with_each_message():
    sent = python(
        """
        import functools
        LOG = []
        class Proxy:
            __slots__ = ("target",)
            def __getattr__(self, name): raise RuntimeError(name)
            def __reduce__(self): return Proxy, ()
        class Job:
            TAGS, proxy = set("abcdefgh"), Proxy()
            @functools.cached_property
            def first(self): return LOG
            @functools.cache
            def second(self): return LOG
        send(ip.dumps((Job(), Job.TAGS, LOG)))
        """,
        env={"PYTHONHASHSEED": 1},
    )
    python(
        """
        for job, tags, log in map(pickle.loads, [data] * 3):
            assert job.first is job.second() is log and job.TAGS is tags
        """,
        data=sent,
        env={"PYTHONHASHSEED": 2},
    )


def test_a_change_counts_after_both_ends_have_agreed():
    python(
        WORKER,
        """
        class Job:
            mode = "train"
        ask("it.mode = K['answer'] = 'test'; K['kept'] = it", Job)
        for Job.mode in ("test", "train"):
            assert ask("K['answer'] = it.mode", Job) == Job.mode
        """,
    )


def test_loads_on_many_threads_lose_no_count():
    sent = python("""
        import threading
        class Job:
            count, lock = 0, threading.Lock()
            def run(self):
                with Job.lock:
                    Job.count += 1
        send(ip.dumps(Job()))
        """)
    python(
        """
        from concurrent import futures
        sys.setswitchinterval(1e-6)
        with futures.ThreadPoolExecutor(8) as pool:
            jobs = list(pool.map(lambda _: (job := pickle.loads(data)).run() or job, range(400)))
        assert jobs[0].count == 400
        """,
        data=sent,
    )


def test_what_a_worker_keeps_in_a_class_is_not_read_again():
    sent = python("""
        class Job:
            model = None
        send(ip.dumps(Job))
        """)
    python(
        """
        reads = []
        class Model:
            def __reduce__(self): return reads.append(1) or (Model, ())
        Job = pickle.loads(data)
        Job.model = model = Model()
        assert pickle.loads(data).model is model and not reads
        """,
        data=sent,
    )


def test_a_shared_value_in_a_class_is_freed_with_it():
    python("""
        class Job:
            table = ip.share([1])
        encoder, decoder = ip.Encoder(), ip.Decoder()
        sizes = [len(one) for one in map(encoder.dumps, [Job(), Job()]) if decoder.loads(one)]
        assert sizes[1] < 150 < sizes[0]
        memory = weakref.ref(Job.table._memory)
        del Job.table, encoder, decoder
        import time
        for _ in range(100):
            gc.collect(), time.sleep(0.1 * bool(memory()))
        assert memory() is None
        """)


def test_locks_that_a_worker_adds_to_a_table_outlive_other_changes():
    sent = python("""
        class Job:
            locks, version = {}, 0
        send(pickle.dumps([ip.dumps(Job) for Job.version in range(3)]))
        """)
    python(
        """
        import threading
        for number, Job in enumerate(map(pickle.loads, pickle.loads(data))):
            assert Job.version == len(Job.locks) == number
            Job.locks[number] = threading.Lock()
        """,
        data=sent,
    )


def assert_as_with_cloudpickle(definitions, steps):
    """Each step is a statement, and then a value whose copy one worker calls."""
    sent = python(f"""
        import textwrap
        sequences = []
        for dumps in cloudpickle.dumps, ip.dumps, ip.Encoder().dumps:
            scope, messages = {{"__name__": "__main__"}}, []
            run_cell(textwrap.dedent({definitions!r}), scope)
            for statement, value in {steps!r}:
                run_cell(statement, scope)
                messages.append(dumps(eval(value, scope)))
            sequences.append(messages)
        send(pickle.dumps(sequences))
        """)
    work = """
        gc.disable()  # Or the worker might start afresh with each message.
        loads = ip.Decoder().loads
        send(pickle.dumps([[loads(one)() for one in each] for each in pickle.loads(data)[{}]]))
        """
    # Only the same Python can run what cloudpickle has written.
    results = pickle.loads(python(work.format(":"), data=sent, interpreter=sys.executable))
    if not ONE_PYTHON:
        results += pickle.loads(python(work.format("1:"), data=sent))
    assert results == [results[0]] * len(results)


MEMOS = """
    SCALE = 1
    class Settings:
        scale = 1
        def read(): return SCALE
    class Store:
        memo = {}
    class Base:
        inherited, offset = {}, 0
        def extra(self): return 0
    class Job(Base):
        scale, memo = 1, {}
        def compute(self):
            return self.scale * Settings.scale * Settings.read() + self.offset + self.extra()
        def __call__(self): return self.memo.setdefault("y", self.compute())
    class Heir(Job):
        def __call__(self): return self.inherited.setdefault("y", self.compute())
    class Client(Job):
        def __call__(self): return Store.memo.setdefault("y", self.compute())
    """


@pytest.mark.parametrize(
    ("change", "value"),
    [
        ("Job.scale = 2", "Job()"),
        ("Job.compute = lambda self: 2", "Job()"),
        ("Base.offset = 2", "Job()"),
        ("Base.extra = lambda self: 2", "Job()"),
        ("Settings.scale = 2", "Job()"),
        ("SCALE = 2", "Job()"),
        ("Heir.scale = 2", "Heir()"),
        ("Client.scale = 2", "Client()"),
    ],
)
def test_a_memo_never_outlives_a_setting_that_it_was_computed_from(change, value):
    assert_as_with_cloudpickle(MEMOS, [("", value), (change, value)])


def test_a_memo_is_outdated_by_a_change_to_a_class_that_the_worker_has_freed_meanwhile():
    sent = python(
        MEMOS,
        """
        messages = []
        for SCALE, Client.scale in (1, 1), (1, 1), (1, 2), (3, 2):
            messages.append(ip.dumps((Store, Client())))
        send(pickle.dumps(messages))
        """,
    )
    python(
        """
        results = []
        for Store, client in map(ip.loads, pickle.loads(data)):
            results.append((bool(Store.memo), client()))
            del client
            gc.collect()
        assert results == [(False, 1), (True, 1), (False, 2), (False, 6)], results
        """,
        data=sent,
    )


def test_a_memo_is_outdated_by_a_change_that_came_in_a_message_without_it():
    steps = [("", "Job()"), ("Settings.scale = 2", "Settings"), ("", "Job()")]
    assert_as_with_cloudpickle(MEMOS + "Settings.__new__ = lambda cls: 0", steps)


def test_a_memo_with_a_lock_in_it_is_replaced_when_its_class_changes():
    sent = python("""
        import threading
        class Job:
            cache, loaded = {"lock": threading.Lock(), "hits": 0}, threading.Event()
            lock = threading.Lock()
            def __call__(self):
                was_loaded = self.loaded.is_set()
                self.loaded.set()
                return self.cache.setdefault("y", self.scale), was_loaded
        send(pickle.dumps([ip.dumps(Job()) for Job.scale in (1, 1, 2)]))
        """)
    python(
        """
        results, locks = zip(*((job(), job.lock) for job in map(ip.loads, pickle.loads(data))))
        assert results == ((1, False), (1, True), (2, False)) and len(set(locks)) == 1
        """,
        data=sent,
    )


@pytest.mark.parametrize(
    "start",
    [
        "global MODEL; MODEL = [7]",
        "Helper.fill()",
        "for i in range(2): Lazy.first = lambda self: 7",
        "Lazy.state = RUNNING",
    ],
)
def test_a_flag_is_reset_with_whatever_else_the_worker_has_assigned(start):
    definitions = f"""
        class State:
            def __init__(self, name): self.name = name
        TABLE, IDLE, RUNNING = [], State("idle"), State("running")
        class Helper:
            def fill(): TABLE.append(7)
            def first(): return TABLE[0] if TABLE else MODEL[0]
        class Lazy:
            ready, state = False, IDLE
            def first(self): return 7 if self.state is RUNNING else Helper.first()
            def __call__(self):
                if not Lazy.ready:
                    {start}
                    Lazy.ready = True
                return self.first()
        """
    assert_as_with_cloudpickle(definitions, [("", "Lazy()")] * 3)


def test_a_counter_survives_a_change_to_an_unrelated_class_in_its_message():
    sent = python("""
        class Counter:
            count = 0
        class Other: pass
        send(pickle.dumps([ip.dumps([Other, Counter, Other]) for Other.version in range(3)]))
        """)
    python(
        """
        for version, (Other, Counter, _) in enumerate(map(ip.loads, pickle.loads(data))):
            assert Counter.count == Other.version == version
            Counter.count += 1
        """,
        data=sent,
    )


def test_a_long_chain_in_a_class_has_a_stable_digest_on_a_small_stack():
    python("""
        import threading
        from ironpickle import _rebuild
        class Link: pass
        class Holder: head = None
        for number in range(100_000):
            link = Link()
            link.next, link.number, Holder.head = Holder.head, number, link
            last = link if number == 0 else last
        sys.setrecursionlimit(10**6)
        digests = []
        def read():
            for last.number in (0, 0, 1):
                digests.append(ip._reducing.change_hash.of(Holder.head))
        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=read)
        thread.start(), thread.join()
        assert digests[0] == digests[1] != digests[2]
        """)


def test_a_deep_attribute_travels_under_a_raised_recursion_limit():
    sent = python("""
        sys.setrecursionlimit(10**6)
        class Link: pass
        class Holder: head = None
        for _ in range(15_000):
            link = Link()
            link.next, Holder.head = Holder.head, link
        send(ip.dumps(Holder))
        """)
    python(
        """
        ip.loads(data)
        link, length = ip.loads(data).head, 0
        while link:
            link, length = link.next, length + 1
        assert length == 15_000
        """,
        data=sent,
    )


def test_a_counter_survives_in_a_class_whose_methods_call_the_messages_root():
    sent = python("""
        def task(again=True): return Job().run() if again else STEP
        class Job:
            count = 0
            def run(self):
                Job.count += task(False)
                return Job.count
        messages = []
        for STEP in 1, 1, 1, 5:
            messages.append(ip.dumps(task))
        send(pickle.dumps(messages))
        """)
    python(
        """
        gc.disable()
        assert [ip.loads(one)() for one in pickle.loads(data)] == [1, 2, 3, 5]
        """,
        data=sent,
    )


def test_a_memo_is_outdated_by_a_global_that_came_in_a_message_without_it():
    steps = [("", "Job()"), ("SCALE = 2", "Settings"), ("", "Job()")]
    assert_as_with_cloudpickle(MEMOS + "Settings.__new__ = lambda cls: 0", steps)


def test_a_bound_method_that_comes_home_is_the_classs_own():
    class Job:
        def run(self):
            return 1

    method = ip.loads(ip.dumps(Job().run))
    assert method == method.__self__.run
