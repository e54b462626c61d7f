"""The MPI example, on ranks that cannot read the plugin."""

import shutil

import pytest
from engine_scenarios import MPIRUN
from network import Machine, without
from releases import build_with_cmake, check
from toolchain import PREFIX, ROOT

pytestmark = pytest.mark.slow

ANSWERS = ["rank 1: 3 3, loss 8", "rank 2: 3 6, loss 29"]


@pytest.fixture(scope="module")
def sender(tmp_path_factory):
    """The example's source and build, and a second build of its plugin with both parts edited."""
    folder = tmp_path_factory.mktemp("sender")
    source = shutil.copytree(ROOT / "examples/mpi", folder / "source")
    built = build_with_cmake(source, folder / "built", f"-DCMAKE_PREFIX_PATH={PREFIX}")
    shutil.copy(built / "libexperiment.so", folder / "first.so")

    plugin = source / "experiment.cpp"
    plugin.write_text(
        plugin.read_text().replace("*= factor", "+= factor").replace("sum +=", "sum -=")
    )
    check("cmake", "--build", built)
    shutil.copy(built / "libexperiment.so", folder / "second.so")
    return folder


def answers(sender, home, *plugins):
    ranks = shutil.copy(sender / "built/ranks", home)
    files = [sender / name for name in (*plugins, "source/experiment.cpp")]
    blind = 'for file; do test ! -e "$file" || exit 1; done; exec "$0"'
    leader = ["env", f"XDG_CACHE_HOME={sender}/cache", ranks, *files[:-1]]
    follower = without([sender, ROOT / "examples"], "sh", "-c", blind, ranks, *files)
    with Machine(home) as machine:
        return machine.run([*MPIRUN, "-n", "1", *leader, ":", "-n", "2", *follower]).splitlines()


def test_ranks_without_the_plugin_run_its_model_and_its_closure(sender, tmp_path):
    assert answers(sender, tmp_path, "first.so") == ANSWERS


def test_running_ranks_get_a_rebuilt_plugin_and_then_the_first_again(sender, tmp_path):
    rebuilt = ["rank 1: 4 4, loss -18", "rank 2: 4 5, loss -25"]
    plugins = ["first.so", "second.so", "first.so"]
    assert answers(sender, tmp_path, *plugins) == [*ANSWERS, *rebuilt, *ANSWERS]
