"""What must work on every engine. Each test is a notebook that drives a real cluster."""

import contextlib
import functools
import os
import shutil
import sys
import textwrap
import types

import pytest
from network import Machine, without
from processes import script
from toolchain import IRONPICKLE, PYTHON, ROOT, Toolchain, in_parallel

# With `weight` 3 and 5, and the first build, the model is 2 * (5 * (3 * x + 1) + 1) + 7.
_DEFINITIONS = """
import functools, shutil, signal, threading

shutil.copy("first.so", "libengine.so")
engine = ip.load_plugin("libengine.so")
X = np.array([1, 2], "float32")
EXPECTED = [49, 79]

class Twice(engine.Affine):
    def forward(self, x):
        return 2 * super().forward(x) + self.shift

def build_model(size=1):
    inner = Twice(weight=np.full(size, 5, "float32"))
    inner.shift = np.full(1, 7, "float32")
    return engine.Affine(weight=np.full(size, 3, "float32"), next=inner)

class Actor:
    def __init__(self, model):
        self.model = model

    def predict(self, x):
        return self.model(x).tolist()

    def replace(self, model):
        self.model = model

    def give_back(self):
        return self.model

    def apply(self, function):
        return function(self.model)

    def pid(self):
        return os.getpid()

def readable(paths):
    return [path for path in paths if os.access(path, os.R_OK)]

def plugin_files():
    mapped = {line.split()[-1] for line in open("/proc/self/maps")}
    return [path for path in mapped if "/ironpickle/" in path and "site-packages" not in path]
"""

# As in the example: these, the file in HOME and the arguments of `init` turn Ray's probes off.
RAY_OFFLINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
RAY = """
import pathlib, ray

pathlib.Path.home().joinpath("ray_bootstrap_config.yaml").write_text("{}")
context = ray.init(
    address="local", include_dashboard=False, resources={"TPU": 0},
    num_cpus=1, object_store_memory=200 << 20,
)
"""
RAY_CLUSTER = f"""{RAY}
import signal
pathlib.Path("/run/address").write_text(context.address_info["gcs_address"])
print("the cluster is up", flush=True)
signal.pause()
"""

# As in the example. The JVM gets its host names from a file, so it asks no name server.
SPARK_OFFLINE = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "localhost",
    "JAVA_TOOL_OPTIONS": "-Djdk.net.hosts.file=/run/hosts -XX:TieredStopAtLevel=1",
    "PYSPARK_PYTHON": sys.executable,
}
SPARK = """
import pathlib, pyspark.sql

def start_spark(master):
    pathlib.Path("/run/hosts").write_text("127.0.0.1 localhost")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
    }
    return pyspark.sql.SparkSession.builder.master(master).config(map=settings).getOrCreate()
"""
PARL_PYTHON = ROOT / ".venv/parl/bin/python"
MPIRUN = [
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "plm", "isolated"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"),
]

either_way = pytest.mark.parametrize("set_up", ["", "ip.install()"], ids=["stock", "installed"])


@functools.cache
def build_files(folder):
    """`sender` has two builds of a plugin, and `site` has a third party's module for everyone."""
    sender, site, tools = folder / "sender", folder / "site", Toolchain()

    def third_party():
        tools.private_libraries(site, 1)
        tools.library(site / "with_pybind11.so", "with_pybind11.cpp", "-lhelper", *PYTHON)

    in_parallel(
        third_party,
        lambda: tools.library(sender / "first.so", "engine_plugin.cpp", "-DBUILD=1", *IRONPICKLE),
        lambda: tools.library(sender / "second.so", "engine_plugin.cpp", "-DBUILD=2", *IRONPICKLE),
    )
    return types.SimpleNamespace(sender=sender, site=site)


@contextlib.contextmanager
def parl_cluster(home, blind, site=""):
    """`blind` wraps the commands of its processes, and they can import what is in `site`."""
    assert PARL_PYTHON.exists(), "run `make engines` first"
    shutil.copy(ROOT / "examples/parl/sitecustomize.py", home)
    start = blind(PARL_PYTHON, "-u", "-m", "parl.remote.start", "--name")
    with Machine(home, PYTHONPATH=f"{home}:{site}".rstrip(":")) as machine:
        machine.start([*start, "master", "--port", "8010"])
        machine.run(["sh", "-c", "until ss -ltn | grep -q :8010; do sleep 0.1; done"])
        options = "--address", "127.0.0.1:8010", "--cpu_num", "2", "--log_server_port", "8011"
        machine.start([*start, "worker", *options])
        machine.wait_for("the cluster has 2 CPUs")
        yield machine


def output_of_example(command, home):
    with Machine(home, XDG_CACHE_HOME=os.environ["XDG_CACHE_HOME"]) as machine:
        return machine.run(command).splitlines()


class Scenarios:
    """A subclass has a `machine` fixture with a cluster on it, and a cell that connects to that.

    The cell defines `start(cls, *arguments)`, `call(actor, method, *arguments)`,
    `kept_for_restarts(model)`, and `restarted(actor, cls, *arguments)`, which gives the actor that
    replaces a killed one.
    """

    python = sys.executable
    connect = ""

    @pytest.fixture(scope="class")
    @classmethod
    def files(cls, tmp_path_factory):
        return build_files(tmp_path_factory.getbasetemp() / "engines")

    @staticmethod
    def blind(files, *command):
        """The command, where it can read neither the notebook's folder nor its source."""
        return without([files.sender, ROOT / "tests", ROOT / "examples"], *command)

    @pytest.fixture
    def notebook(self, machine, files):
        def run(*cells):
            source = "\n".join(map(textwrap.dedent, [self.connect, _DEFINITIONS, *cells]))
            command = script("exec(compile(data, '<cell>', 'exec'))")[1:]
            machine.run([self.python, *command], source, home=files.sender)

        return run

    def test_an_actor_that_cannot_read_the_senders_files_runs_its_model(self, notebook):
        notebook(f"""
            secrets = [os.path.abspath("libengine.so"), *plugin_files(), {__file__!r}]
            assert len(secrets) > 2 and readable(secrets) == secrets

            actor = start(Actor, build_model())
            assert call(actor, "pid") != os.getpid()
            assert call(actor, "apply", lambda model: readable(secrets)) == []
            assert call(actor, "predict", X) == EXPECTED
        """)

    def test_models_are_arguments_state_and_results_with_no_set_up(self, notebook):
        notebook("""
            actor = start(Actor, None)
            model = build_model()
            model.next.parent = model
            call(actor, "replace", model)

            def train(model):
                model.weight += 1
                model.next.shift = model.next.shift + 1

            call(actor, "apply", train)
            trained = call(actor, "give_back")
            assert (type(trained), type(trained.next)) == (engine.Affine, Twice)
            assert trained.next.parent is trained
            assert trained(X).tolist() == call(actor, "predict", X) == [60, 100]
            assert model(X).tolist() == EXPECTED

            made_there = call(actor, "apply", lambda model: build_model())
            assert type(made_there.next) is Twice and made_there(X).tolist() == EXPECTED
        """)

    def test_a_model_of_only_cpp_classes_needs_no_set_up(self, notebook):
        notebook("""
            actor = start(Actor, engine.Affine(weight=np.full(1, 3, "float32")))
            assert call(actor, "predict", X) == [4, 7]
            assert call(actor, "give_back")(X).tolist() == [4, 7]
        """)

    def test_the_actor_class_may_derive_from_a_cpp_class(self, notebook):
        notebook("""
            class Served(engine.Affine):
                def __init__(self, next):
                    super().__init__(weight=np.full(1, 3, "float32"), next=next)

                def predict(self, x):
                    return self(x).tolist()

            assert call(start(Served, build_model().next), "predict", X) == EXPECTED
        """)

    @either_way
    def test_an_actor_that_is_killed_and_restarted_gets_its_model_again(self, notebook, set_up):
        notebook(
            set_up,
            """
            model = kept_for_restarts(build_model())
            actor = start(Actor, model)
            killed = call(actor, "pid")
            unpacked = call(actor, "apply", lambda model: plugin_files())
            call(actor, "replace", None)
            assert unpacked
            for path in unpacked:
                os.remove(path)
            os.kill(killed, signal.SIGKILL)

            actor = restarted(actor, Actor, model)
            assert call(actor, "predict", X) == EXPECTED
            assert call(actor, "pid") != killed
        """,
        )

    @either_way
    def test_a_long_lived_actor_runs_an_edited_class_and_a_rebuilt_plugin(self, notebook, set_up):
        notebook(
            set_up,
            """
            old = build_model()
            actor = start(Actor, old)
            pid = call(actor, "pid")
            assert call(actor, "predict", X) == EXPECTED

            def output_of(model):
                call(actor, "replace", model)
                return call(actor, "predict", X)

            class Twice(engine.Affine):
                def forward(self, x):
                    return -super().forward(x)

            assert output_of(build_model()) == [-21, -36]

            Twice.forward = lambda self, x: 100 + engine.Affine.forward(self, x)
            assert output_of(build_model()) == [121, 136]

            shutil.copy("second.so", "libengine.so")
            engine = ip.load_plugin("libengine.so")

            class Twice(engine.Affine):
                pass

            assert output_of(build_model()) == [27, 42]
            assert output_of(old) == EXPECTED
            assert call(actor, "pid") == pid
        """,
        )

    def test_locks_and_caches_travel_both_ways_after_install_in_the_driver(self, notebook):
        notebook("""
            class Guarded(ip.Layer):
                def __init__(self, inner):
                    self.inner = inner
                    self.lock = threading.RLock()
                    self.square = functools.lru_cache(maxsize=3)(lambda n: n * n)

                def forward(self, x):
                    with self.lock:
                        return self.inner(x) + self.square(10)

            model = Guarded(build_model())
            with raises(TypeError, "RLock"):
                cloudpickle.dumps(model)

            ip.install()
            with model.lock:
                actor = start(Actor, model)
                assert call(actor, "predict", X) == [149, 179]
            returned = call(actor, "give_back")
            assert type(returned) is Guarded and returned(X).tolist() == [149, 179]
            assert returned.square.cache_info().maxsize == 3
        """)

    def test_a_subclass_of_a_third_partys_class_travels_after_install(self, notebook):
        notebook("""
            import with_pybind11
            ip.install()

            class Counted(with_pybind11.Tally):
                def __call__(self, x):
                    return self.inner(x) + self.read()

            model = Counted(5)
            model.inner = build_model()
            actor = start(Actor, model)
            assert call(actor, "predict", X) == model(X).tolist()
            returned = call(actor, "give_back")
            assert type(returned) is Counted and returned(X).tolist() == model(X).tolist()
        """)

    def test_install_keeps_a_cpp_field_tied_to_a_python_attribute(self, notebook):
        notebook("""
            ip.install()
            model = engine.Affine(weight=np.full(4, 3, "float32"))
            model.view = model.weight[:2]
            actor = start(Actor, None)
            call(actor, "replace", model)
            returned = call(actor, "give_back")
            returned.view += 1
            assert returned(X).tolist() == [5, 9]
        """)

    def test_the_actors_install_follows_the_drivers_even_if_only_results_need_it(self, notebook):
        notebook("""
            ip.install()

            class Maker:
                def make(self):
                    return {"lock": threading.RLock()}

            assert call(start(Maker), "make")["lock"].acquire(blocking=False)
        """)
