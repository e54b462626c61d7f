"""After `install()`, a notebook's definitions work in other libraries' workers."""

import pytest
from notebooks import output_of_notebook
from processes import python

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
        "import_module('joblib').Parallel(2, 'multiprocessing')("
        "(lambda one: grown(one), [model], {}) for model in models)",
    ],
    ids=["spawn", "forkserver", "executor", "loky", "joblib", "joblib's multiprocessing"],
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
            bare = bytes(dumps([1, "plain"])).partition(b"\\n0")[2]  # After the checksum.
            assert bare[2:] == pickle.dumps([1, "plain"])[2:]
            ip.uninstall()
            assert pickle.loads(message)[0].acquire()
        assert before == [vars(ForkingPickler), vars(cloudpickle.Pickler), sys.meta_path]
        """)


@pytest.mark.slow
def test_uninstall_gives_a_copy_of_cloudpickle_its_own_registry_back():
    python("""
        import colorsys, keyword, sched
        ip.install()
        from ray import cloudpickle as rays
        ip.uninstall()
        assert "ironpickle" not in repr([rays.cloudpickle.__loader__, rays.cloudpickle.__spec__])

        rays.register_pickle_by_value(colorsys)
        ip.install()
        assert pickle.loads(rays.dumps(colorsys.rgb_to_hsv)) is not colorsys.rgb_to_hsv
        ip.register_pickle_by_value(keyword)
        rays.register_pickle_by_value(sched)
        ip.uninstall()
        assert rays.list_registry_pickle_by_value() == {"colorsys", "sched"}
        assert ip.list_registry_pickle_by_value() == {"keyword"}
        """)


def test_a_pickle_that_was_kept_changes_nothing_wherever_the_user_loads_it():
    kept = python("ip.install(zero_copy=True); send(cloudpickle.dumps(lambda: 1))")
    python(
        """
        import io, multiprocessing
        from concurrent import futures
        def is_patched():
            return b"ironpickle" in cloudpickle.dumps(lambda: 1)
        def load():
            return pickle.loads(data)() + ip.loads(data)() + ip.load(io.BytesIO(data))()
        assert load() == 3 and not is_patched()
        near, far = multiprocessing.Pipe()
        near.send_bytes(data)
        assert far.recv()() == 1 and not is_patched()
        with futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            assert pool.submit(load).result() == 3
            pool.submit(pickle.loads, data).exception()
            assert not pool.submit(is_patched).result()
        """,
        data=kept,
    )


def test_a_running_worker_follows_its_driver_and_no_driver_follows_its_worker():
    python("""
        import multiprocessing, threading
        fork = multiprocessing.get_context("fork")
        def installs():
            ip.install()
            return lambda: 1
        def drive():
            with fork.Pool(1) as pool:
                assert pool.apply(installs)() == 1
            assert b"ironpickle" not in cloudpickle.dumps(lambda: 1)
        drive()
        child = fork.Process(target=drive)
        child.start(), child.join()
        assert child.exitcode == 0

        with fork.Pool(1) as pool:
            ip.install()
            assert pool.apply(lambda: threading.Lock()).acquire()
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
    assert output_of_notebook(cells, tmp_path) == "[(True, 4), (True, 9)]\n"


@pytest.mark.slow
def test_a_kernels_paddle_layer_takes_the_same_step_in_a_spawn_pool_as_at_home(tmp_path):
    cells = [
        """
import multiprocessing, paddle, ironpickle as ip
class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.second = paddle.nn.Linear(3, 4), paddle.nn.Linear(4, 1)
    def forward(self, x):
        return self.second(paddle.tanh(self.first(x)))
def step(net, optimizer):
    optimizer.clear_grad()
    net(paddle.arange(6.0).reshape([2, 3])).square().mean().backward()
    optimizer.step()
    return net, optimizer
def numbers(net, optimizer):
    moments = [one for one in optimizer.state_dict().values() if paddle.is_tensor(one)]
    return [one.numpy().tobytes() for one in [*net.parameters(), *moments]]
def check(step_elsewhere):
    net = Net()
    here = step(net, paddle.optimizer.Adam(0.1, parameters=net.parameters()))
    before = numbers(*here)
    there = step_elsewhere(*here)
    assert type(there[0]) is Net and numbers(*here) == before
    assert numbers(*there) == numbers(*step(*here)) != before
    assert numbers(*step(*there)) == numbers(*step(*here))
def wrapped_step(pair):
    return ip.wrap(step(*pair))
spawn = multiprocessing.get_context("spawn")
""",
        """
def with_wrap(*pair):
    return pool.apply_async(ip.wrap(wrapped_step), [ip.wrap(pair)]).get(200)
with spawn.Pool(1) as pool:
    check(with_wrap)
""",
        """
ip.install()
with spawn.Pool(1) as pool:
    check(lambda *pair: pool.apply_async(step, pair).get(200))
    check(with_wrap)
print("the same")
""",
    ]
    assert output_of_notebook(cells, tmp_path) == "the same\n"
