"""After `install()`, multiprocessing's processes still use their own definitions of `__main__`."""

import sys
import textwrap

import pytest
from processes import output_of, python

START = """
import enum, functools, multiprocessing, threading, ironpickle
from concurrent import futures
fork, spawn = map(multiprocessing.get_context, ["fork", "spawn"])
ironpickle.install()
STATE = None
def start():
    global STATE
    STATE = 5
"""


@pytest.fixture
def script(tmp_path):
    def run(text):
        (tmp_path / "main.py").write_text(START + textwrap.dedent(text))
        return output_of([sys.executable, "main.py"], files=[tmp_path]).decode().strip()

    return run


def test_a_scripts_own_functions_still_share_their_globals_with_the_initializer(tmp_path):
    (tmp_path / "main.py").write_text("""
import enum, functools, multiprocessing, ironpickle
def start():
    global STATE
    STATE = 5
Colour = enum.Enum("Colour", "RED")
if True:
    @functools.cache
    def task(colour):
        return STATE + (colour is Colour.RED)
if __name__ == "__main__":
    def guarded(x):
        return -x
    ironpickle.install()
    with multiprocessing.get_context("spawn").Pool(1, start) as pool:
        print(pool.map(task, [Colour.RED]), pool.map(guarded, [1]))
""")
    assert output_of([sys.executable, "main.py"], files=[tmp_path]) == b"[6] [-1]\n"


def test_a_forked_pool_keeps_what_it_inherited_and_gets_what_is_new():
    python(
        """
        import threading
        class Model:
            def __init__(self, factor): self.factor, self.lock = factor, threading.RLock()
        def grown(model): return type(model)(model.factor + 1)
        """,
        """
        import multiprocessing
        ip.install()
        LOCK, STATE = multiprocessing.Lock(), None
        def start():
            global STATE
            STATE = 5
        def task(factor):
            with LOCK:
                return Model(STATE + factor)
        with multiprocessing.get_context("fork").Pool(1, start) as pool:
            model = pool.apply(task, [1])
            assert (type(model), model.factor) == (Model, 6)
            def task(model):
                return grown(model)
            assert pool.apply(task, [model]).factor == 7
        """,
    )


@pytest.mark.parametrize("early", [True, False])
def test_a_scripts_forked_pool_gets_only_what_it_lacks(tmp_path, early):
    (tmp_path / "main.py").write_text(f"""
import multiprocessing, ironpickle
def start():
    global STATE
    STATE = 5
def first(): return STATE
def edited(): return "old"
{"ironpickle.install()" * early}
pool = multiprocessing.get_context("fork").Pool(1, start)
ironpickle.install()
def edited(): return "new"
def late(): return "late"
print(*(pool.apply_async(task).get(60) for task in (first, edited, late)))
pool.terminate()
""")
    assert output_of([sys.executable, "main.py"], files=[tmp_path]) == b"5 new late\n"


def test_a_spawned_child_uses_its_own_definition_only_if_that_is_the_senders(script):
    assert (
        script("""
        def reused(): return STATE
        def replaced(): return "top"
        class Replaced:
            def run(self): return "top"
        if __name__ == "__main__":
            pass
        with threading.Lock():
            class Indented:
                def run(self): return STATE
        if __name__ == "__main__":
            def replaced(): return "guard"
            class Replaced:
                def run(self): return "guard"
            Indented.added = lambda self: 1
            with spawn.Pool(1, start) as pool:
                print(*map(pool.apply, [reused, Indented().run, replaced, Replaced().run]))
            for reused in (): pass
        """)
        == "5 5 guard guard"
    )


def test_a_pool_that_is_forked_after_another_child_uses_all_that_it_inherited(script):
    assert (
        script("""
        manager = fork.Manager()
        def read(): return STATE
        @functools.cache
        def cached(): return STATE
        class Colour(enum.Enum):
            RED = 1
            def read(self): return STATE
        def make(): return Colour.RED
        for number in range(2):
            def numbered(number=number): return number
            if number == 0:
                pool = fork.Pool(1, start)
        print(*map(pool.apply, [read, cached, Colour.RED.read, numbered]))
        assert pool.apply(make) is Colour.RED and manager.list([Colour.RED])[0] is Colour.RED
        pool.terminate()
        """)
        == "5 5 5 1"
    )


def test_a_fork_uses_its_own_class_for_what_was_sent_before_it_began(script):
    assert (
        script("""
        if __name__ == "__main__":
            class Job:
                def run(self): return STATE
            def serve():
                start()
                print(jobs.get().run())
            jobs = fork.SimpleQueue()
            jobs.put(Job())
            fork.Process(target=serve).start()
        """)
        == "5"
    )


def test_a_copy_that_cannot_be_saved_is_an_error_only_where_it_is_needed(script):
    assert script("""
        manager = fork.Manager()
        LOCK, ROWS = fork.Lock(), (row for row in range(9))
        def locked():
            with LOCK:
                return next(ROWS)
        pool, executor = fork.Pool(1), futures.ProcessPoolExecutor(1, fork)
        executor.submit(int).result()
        def late(): return locked() + 10
        def hopeless(): return next(ROWS)
        def here(task): return pool.apply_async(task).get(60)
        def there(task): return executor.submit(task).result(60)
        for run in here, there:
            try:
                run(hopeless)
            except ironpickle.SaveError as error:
                assert "a generator at" in str(error) and '["ROWS"]' in str(error), error
                print(run(locked), run(late))
        pool.terminate()
        """).split() == ["0", "11", "0", "11"]


def test_a_spawned_child_gets_its_pipe_although_a_copy_was_left_out(script):
    assert (
        script("""
        ROWS = (row for row in range(9))
        if True:
            def first(): return next(ROWS)
        def serve(pipe, task): pipe.send(task())
        if __name__ == "__main__":
            near, far = spawn.Pipe()
            spawn.Process(target=serve, args=(far, first)).start()
            def guarded(): return next(ROWS)
            try:
                spawn.Process(target=guarded).start()
            except ironpickle.SaveError:
                print(near.recv())
        """)
        == "0"
    )


def test_what_every_child_has_goes_as_it_does_without_install(script):
    assert (
        script("""
        import pickle
        from multiprocessing.reduction import ForkingPickler
        TABLE = list(range(1000))
        def look_up(): return TABLE
        class Row:
            table = TABLE
        def is_by_name(*values):
            after_checksum = bytes(ForkingPickler.dumps(values)).partition(b"\\n0")[2]
            return after_checksum == pickle.dumps(values)
        if __name__ == "__main__":
            def guarded(): return TABLE
            print(is_by_name(look_up, Row()))
            with fork.Pool(1):
                print(is_by_name(look_up, Row(), guarded))
            with spawn.Pool(1):
                print(is_by_name(look_up, Row()))
        """).split()
        == ["True"] * 3
    )


# `WATCHED` can be saved, and says so. It cannot be loaded, and says that too.
WATCHED = """
def refuse():
    print("loaded", flush=True)
    raise ValueError("no")
class Watched:
    size = 3
    def __reduce__(self):
        print("saved", flush=True)
        return refuse, ()
WATCHED = Watched()
"""


def test_what_a_script_binds_outside_its_guard_goes_to_spawned_workers_by_name(script):
    text = """
try:
    def tried(): return WATCHED.size
except ImportError:
    pass
if __name__ == "__main__":
    pass
with threading.Lock():
    if STATE is None:
        class Nested:
            def run(self): return WATCHED.size
if __name__ == "__main__":
    def guarded(): return tried() + 1
    with spawn.Pool(1) as pool:
        print(*(pool.apply_async(tried).get(60) for tried in (tried, Nested().run, guarded)))
"""
    assert script(WATCHED + text) == "3 3 4"


def test_a_receiver_that_has_the_class_gets_the_first_state_that_an_object_gave(script):
    text = """
    if __name__ == "__main__":
        class Rows:
            def __init__(self): self.rows = iter([1, 2])
            def __getstate__(self): return {"rows": list(self.rows)}
        queue = fork.Queue()
        queue.put(Rows())
        print(queue.get(timeout=60).rows)
    """
    assert script(text) == "[1, 2]"


def test_a_worker_that_lacks_a_name_after_all_reports_that_and_goes_on(script):
    text = """
if multiprocessing.current_process().name == "MainProcess":
    def parents(): pass
if __name__ == "__main__":
    with spawn.Pool(1) as pool, futures.ProcessPoolExecutor(1, spawn) as executor:
        def here(task): return pool.apply_async(task).get(60)
        def there(task): return executor.submit(task).result(60)
        for run in here, there:
            try:
                run(parents)
            except ironpickle.LoadError as error:
                assert "'parents'" in str(error) and "under `if" in str(error), error
                print(run(int))
"""
    assert script(text).split() == ["0", "0"]


def test_an_older_child_does_not_make_a_pools_tasks_and_results_carry_globals(script):
    text = """
manager = fork.Manager()
class Result:
    def size(self): return WATCHED.size
def work(): return Result()
with fork.Pool(1) as pool:
    print(pool.apply_async(work).get(60).size())
with futures.ProcessPoolExecutor(1, fork) as executor:
    print(executor.submit(work).result(60).size())
"""
    assert script(WATCHED + text).split() == ["3", "3"]


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_a_receiver_that_has_the_definitions_does_not_load_their_copies(script, context):
    text = f"""
if __name__ in ("__main__", "__mp_main__"):
    class Job:
        def run(self): return WATCHED.size
def serve(jobs):
    job, pipe = jobs.get()
    pipe.send(job.run())
if __name__ == "__main__":
    jobs, (near, far) = {context}.SimpleQueue(), {context}.Pipe()
    jobs.put((Job(), far))
    far.close()
    {context}.Process(target=serve, args=[jobs]).start()
    assert near.poll(60)
    print(near.recv())
    try:
        near.poll(60) and near.recv()
    except EOFError:
        print("closed")
"""
    assert script(WATCHED + text).split() == ["saved", "3", "closed"]


def test_a_running_process_gets_from_its_queue_what_was_defined_after_its_fork(script):
    assert (
        script("""
        jobs, MARK = fork.SimpleQueue(), object()
        def serve():
            task, mark = jobs.get()
            print(task(mark))
        fork.Process(target=serve).start()
        def late(mark): return mark is MARK
        jobs.put((late, MARK))
        """)
        == "True"
    )


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_a_class_that_is_newer_than_the_pool_follows_changes_and_comes_back(script, context):
    assert script(f"""
        if __name__ == "__main__":
            with {context}.Pool(1) as pool:
                class Late:
                    factor = 1
                    def get(self): return self.factor * SCALE
                for Late.factor, SCALE in (1, 1), (2, 1), (2, 10):
                    print(pool.apply_async(Late().get).get(60))
                print(type(pool.apply_async(Late).get(60)) is Late)
        """).split() == ["1", "2", "20", "True"]
