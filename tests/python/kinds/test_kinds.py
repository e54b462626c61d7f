"""What cloudpickle refuses: locks, queues, caches, context variables and weak references."""

from processes import python


def test_locks_arrive_released_and_shared_even_while_held():
    sent = python("""
        import threading
        lock, rlock = threading.Lock(), threading.RLock()
        condition, event = threading.Condition(rlock), threading.Event()
        semaphore, barrier = threading.BoundedSemaphore(2), threading.Barrier(2)
        idle = threading.Condition()
        def wait():
            with idle:
                idle.wait()
        for target in (wait, barrier.wait):
            threading.Thread(target=target, daemon=True).start()
        while not (idle._waiters and barrier.n_waiting):
            pass
        event.set()
        with lock, condition, semaphore:
            send(ip.dumps([lock, lock, rlock, condition, event, semaphore, idle, barrier]))
        """)
    python(
        """
        lock, same, rlock, condition, event, semaphore, idle, barrier = pickle.loads(data)
        assert lock is same and lock.acquire(False) and event.is_set()
        with raises(RuntimeError):
            condition.notify()
        with rlock:
            condition.notify()
        assert [semaphore.acquire(False) for _ in range(3)] == [True, True, False]
        assert not idle._waiters and barrier.n_waiting == 0
        """,
        data=sent,
    )


def test_queues_keep_their_items_and_the_sender_keeps_them_too():
    sent = python("""
        import queue
        queues = [queue.Queue(4), queue.LifoQueue(), queue.PriorityQueue(), queue.SimpleQueue()]
        for one in queues:
            for item in (0, 3, 1, 2):
                one.put(item)
            one.get()
        class Bag(queue.Queue):
            def _init(self, size): self.items = {7}
            def _qsize(self): return len(self.items)
        assert ip.loads(ip.dumps(Bag())).qsize() == 1
        with queues[0].mutex:
            send(ip.dumps(queues))
        assert [one.qsize() for one in queues] == [3] * 4
        """)
    python(
        """
        queues = pickle.loads(data)
        taken = [[one.get_nowait() for _ in range(3)] for one in queues]
        assert taken == [[3, 1, 2], [1, 3, 0], [1, 2, 3], [3, 1, 2]] and queues[0].maxsize == 4
        for _ in range(3):
            queues[0].task_done()
        queues[0].join()
        """,
        data=sent,
    )


def test_thread_local_values_stay_behind():
    sent = python("""
        import threading
        class Settings(threading.local):
            def __init__(self, size, *, name):
                self.size, self.name = size, name
        plain, settings = threading.local(), Settings(3, name="n")
        plain.x = settings.size = 9
        send(ip.dumps([plain, settings]))
        """)
    python(
        """
        plain, settings = pickle.loads(data)
        assert vars(plain) == {} and vars(settings) == {"size": 3, "name": "n"}
        """,
        data=sent,
    )


def test_caches_context_variables_and_loggers_keep_their_settings(tmp_path):
    (tmp_path / "library.py").write_text("import contextvars\nmode = contextvars.ContextVar('m')")
    sent = python(
        """
        import contextvars, functools, logging
        from library import mode
        scale = contextvars.ContextVar("scale", default=2)
        @functools.lru_cache(maxsize=7, typed=True)
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
        class Model:
            log = logging.getLogger("model")
            @functools.cached_property
            def size(self):
                return fibonacci(10) * scale.get()
            @functools.cache
            def current_mode(self):
                return mode.get()
        scale.set(100), fibonacci(5)
        send(ip.dumps((Model(), fibonacci)))
        """,
        files=[tmp_path],
    )
    python(
        """
        import library, logging
        model, fibonacci = pickle.loads(data)
        assert fibonacci.cache_parameters() == {"maxsize": 7, "typed": True}
        assert fibonacci.cache_info().currsize == 0
        assert model.size == 110 == vars(model)["size"] and fibonacci.cache_info().hits == 8
        library.mode.set("here")
        assert model.current_mode() == "here" and model.log is logging.getLogger("model")
        """,
        data=sent,
        files=[tmp_path],
    )


def test_a_weak_reference_lives_only_if_its_target_travels():
    sent = python("""
        class Thing:
            def method(self): return self
        comes, value, stays = Thing(), Thing(), Thing()
        stays.unsendable = (x for x in ())
        comes.me = weakref.ref(comes)
        weak = [
            [make(comes), make(stays)]
            for make in (weakref.ref, weakref.proxy, lambda it: weakref.WeakMethod(it.method))
        ]
        weak += [
            weakref.ref(value),
            weakref.WeakKeyDictionary({comes: value, stays: stays}),
            weakref.WeakValueDictionary(a=comes, b=stays),
            weakref.WeakSet([comes, stays]),
            weakref.ref(abc.ABC),
        ]
        send(ip.dumps((weak, comes)))
        """)
    python(
        """
        (refs, proxies, methods, indirect, keys, values, members, cls), comes = pickle.loads(data)
        assert refs[0]() is comes is comes.me() and refs[1]() is None
        assert proxies[0].method() is comes and methods[0]()() is comes and methods[1]() is None
        with raises(ReferenceError):
            proxies[1].method
        assert dict(keys) == {comes: indirect()} and indirect() is not None
        assert dict(values) == {"a": comes} and set(members) == {comes} and cls() is abc.ABC
        """,
        data=sent,
    )


def test_a_registered_reducer_serves_subclasses_and_can_be_removed():
    python("""
        import sqlite3
        class Mine(sqlite3.Connection): pass
        ip.register(sqlite3.Connection, lambda it: (type(it), (":memory:",)))
        assert type(ip.loads(ip.dumps(Mine(":memory:")))) is Mine
        ip.register(sqlite3.Connection, None)
        with raises(ip.SaveError, "Mine"):
            ip.dumps(Mine(":memory:"))
        """)


def test_a_proxy_whose_target_nothing_else_brings_arrives_as_that_target():
    sent = python("""
        class Thing:
            pass
        thing = Thing()
        thing.size = 3
        send(ip.dumps([weakref.proxy(thing)]))
        """)
    python("[thing] = pickle.loads(data); gc.collect(); assert thing.size == 3", data=sent)
