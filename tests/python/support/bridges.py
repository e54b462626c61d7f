"""Round trips of what the cells of `scenarios/bridges_models.py` build."""

import re

from once import built_once
from processes import NO_COMPILER, output_of, python, script
from scenarios.bridges_models import SCENARIOS


def sender_for(tmp_path_factory, name):
    """It runs its code after that cell, in a copy of the folder in which the cell has built."""

    def build(folder):
        python(f"os.chdir({str(folder)!r})", SCENARIOS[name])

    folder = built_once(tmp_path_factory, "bridge-" + re.sub(r"\W", "-", name), build)
    return lambda *parts, data=b"": python(SCENARIOS[name], *parts, data=data, files=[folder])


def receiver(*parts, data):
    return output_of(script(*parts), data, env=NO_COMPILER)


def assert_arrives(*parts, sender=python):
    """The parts define a `value` and a `check(value)`, which must pass on the sender, on its
    receiver, and on a process to which that has sent it on."""
    sent = sender(*parts, "send(ip.dumps((value, check))); check(value)")
    load = "value, check = pickle.loads(data); gc.collect()"
    relayed = receiver(load, "send(ip.dumps((value, check))); check(value)", data=sent)
    receiver(load, "check(value)", data=relayed)


def assert_model_arrives(sender):
    assert_arrives(
        """
        value, right = model, model(x).tolist()
        def check(model):
            assert model(x).tolist() == right and len(set(right)) == len(x)
        """,
        sender=sender,
    )
