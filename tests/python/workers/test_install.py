"""After `install()`, a notebook's definitions work in other libraries' workers."""

import sys

import nbclient
import nbformat
import pytest
from processes import output_of, python
from traitlets.config import Config

NOTEBOOK = """
import threading
class Model:
    def __init__(self, factor): self.factor, self.lock = factor, threading.RLock()
def grown(model):
    with model.lock:
        return type(model)(model.factor + 1)
"""


@pytest.mark.parametrize(
    "results",
    [
        "multiprocessing.get_context('spawn').Pool(1).map(grown, models)",
        "multiprocessing.get_context('forkserver').Pool(1).map(grown, models)",
        "futures.ProcessPoolExecutor(1, multiprocessing.get_context('spawn')).map(grown, models)",
        "import_module('loky').get_reusable_executor(1).map(grown, models)",
        "import_module('joblib').Parallel(2)((grown, [model], {}) for model in models)",
    ],
    ids=["spawn", "forkserver", "executor", "loky", "joblib"],
)
def test_definitions_are_targets_arguments_and_results(results):
    python(
        NOTEBOOK,
        f"""
        import multiprocessing
        from concurrent import futures
        from importlib import import_module
        ip.install()
        models = [Model(1), Model(2)]
        assert [(type(one), one.factor) for one in {results}] == [(Model, 2), (Model, 3)]
        """,
    )


def test_loky_can_take_our_pickler_and_keeps_its_own_reducers():
    python(
        NOTEBOOK,
        """
        import loky
        loky.set_loky_pickler("ironpickle")
        pool = loky.ProcessPoolExecutor(1, job_reducers={complex: lambda z: (str, ("mine",))})
        model, text = pool.submit(lambda model, z: (grown(model), z), Model(1), 1j).result()
        assert (type(model), model.factor, text) == (Model, 2, "mine")
        """,
    )


def test_multiprocessings_own_locks_queues_and_pipes_keep_their_meaning():
    python(
        NOTEBOOK,
        """
        import multiprocessing
        ip.install()
        spawn = multiprocessing.get_context("spawn")
        lock, queue, value = spawn.Lock(), spawn.Queue(), spawn.Value("i")
        near, far = spawn.Pipe()
        def child(lock, queue, value, pipe, weak, model):
            value.value = 7
            queue.put((lock.acquire(False), grown(weak()), pipe.recv()))
        model = Model(1)
        with lock:
            args = lock, queue, value, far, weakref.ref(model), model
            process = spawn.Process(target=child, args=args)
            process.start()
            near.send(Model(5))
            acquired, first, second = queue.get(timeout=60)
        process.join()
        assert (acquired, first.factor, second.factor, value.value) == (False, 2, 5, 7)
        with raises(RuntimeError, "through inheritance"):
            near.send(lock)
        """,
    )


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
        NOTEBOOK,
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


def test_importing_patches_nothing_and_uninstall_undoes_everything():
    python("""
        import threading
        from multiprocessing.reduction import ForkingPickler
        before = [dict(vars(ForkingPickler)), dict(vars(cloudpickle.Pickler)), list(sys.meta_path)]
        for dumps in (cloudpickle.dumps, ForkingPickler.dumps):
            with raises(TypeError):
                dumps(threading.Lock())
            ip.install(), ip.install()
            message = dumps([threading.Lock(), lambda: 1])
            assert dumps([1, "plain"])[2:] == pickle.dumps([1, "plain"])[2:]
            ip.uninstall()
            assert pickle.loads(message)[0].acquire()
        assert before == [vars(ForkingPickler), vars(cloudpickle.Pickler), sys.meta_path]
        """)


def test_a_kernel_maps_its_own_layer_over_a_spawn_pool(tmp_path):
    cells = [
        "import inspect, multiprocessing, threading, numpy as np, ironpickle as ip; ip.install()",
        """
class Gain(ip.Layer):
    def __init__(self, by):
        self.by, self.lock = np.array([by]), threading.RLock()
    def forward(self, x):
        with self.lock:
            return x * self.by
def squared(layer):
    assert "with self.lock" in inspect.getsource(layer.forward)
    return type(layer)(layer(layer.by)[0])
""",
        """
with multiprocessing.get_context("spawn").Pool(2) as pool:
    layers = pool.map(squared, [Gain(2), Gain(3)])
print([(type(one) is Gain, int(one([1])[0])) for one in layers])
""",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    config = Config(KernelManager={"transport": "ipc", "ip": f"{tmp_path}/kernel"})
    nbclient.NotebookClient(notebook, config=config, timeout=120).execute(cwd=tmp_path)
    assert notebook.cells[-1].outputs[0].text == "[(True, 4), (True, 9)]\n"
