"""PARL, in its own environment. The tests share a cluster, where each actor is a new process."""

import functools
import sysconfig

import pytest
from engine_frameworks import CELLS, TRAINING
from engine_scenarios import PARL_PYTHON, Scenarios, output_of_example, parl_cluster
from toolchain import ROOT

pytestmark = pytest.mark.slow


class TestParl(Scenarios):
    python = PARL_PYTHON
    connect = """
        import parl

        parl.connect("127.0.0.1:8010")

        def start(cls, *arguments):
            return parl.remote_class(cls)(*arguments)

        def call(actor, method, *arguments):
            return getattr(actor, method)(*arguments)

        def kept_for_restarts(model):
            return model

        def restarted(actor, cls, *arguments):
            return start(cls, *arguments)
    """

    @pytest.fixture(scope="class")
    @classmethod
    def machine(cls, files, tmp_path_factory):
        home = tmp_path_factory.mktemp("parl")
        with parl_cluster(home, functools.partial(cls.blind, files), files.site) as machine:
            yield machine

    def test_a_model_is_an_attribute_of_the_proxy_and_the_value_of_a_future(self, notebook):
        notebook("""
            actor = start(Actor, None)
            actor.model = build_model()
            assert type(actor.model.next) is Twice and actor.predict(X) == EXPECTED
            del actor

            actor = parl.remote_class(wait=False)(Actor)(build_model())
            assert actor.give_back().get()(X).tolist() == EXPECTED
            actor.destroy()
        """)

    def test_the_driver_answers_the_heartbeats_that_keep_an_actor_alive(self, notebook):
        """The count rises at the moment when all of PARL's periodic threads wake. PARL never stops
        them, so the driver ends without shutting its interpreter down under them."""
        notebook("""
            import time
            actor = start(Actor, build_model())
            while parl.remote.client.get_global_client().actor_num.value != 1:
                time.sleep(0.1)
            assert actor.predict(X) == EXPECTED
            del actor
            os._exit(0)
        """)

    @pytest.mark.wide
    def test_after_install_an_actor_trains_a_paddle_model_as_the_driver_does(self, notebook):
        borrow_paddle = f"""
            ip.install()
            actor = start(Actor, None)
            site = {sysconfig.get_path("purelib")!r}
            call(actor, "apply", lambda model: sys.path.append(site))
            sys.path.append(site)
        """
        notebook(borrow_paddle, CELLS["paddle"], TRAINING)


def test_the_example_runs(tmp_path):
    command = [ROOT / "examples/parl/run.sh", TestParl.python]
    assert "[ 6. 12.]" in output_of_example(command, tmp_path)
