"""Classes with no declaration go to a process that has no compiler, or are refused by name."""

import pickle
import textwrap

import pytest
from ordinary_classes import CASES, SOURCE
from processes import NO_COMPILER, python
from toolchain import Toolchain

SENDER = """
import warnings
warnings.simplefilter("error")
source, makers = pickle.loads(data)
p = ip.compile_plugin(source, flags=["-O0", "-Wall", "-Wextra", "-Wpedantic", "-Werror"])
sent = {}
for name, make in makers.items():
    try:
        exec(make, globals())
        sent[name] = ip.dumps((p, x))
    except Exception as error:
        sent[name] = f"{type(error).__name__}: {error}"
send(pickle.dumps(sent))
"""
WORKER = """
answers = {}
for name, (message, ask) in pickle.loads(data).items():
    try:
        p, x = pickle.loads(message)
        answers[name] = eval(ask)
    except Exception as error:
        answers[name] = repr(error)
send(pickle.dumps(answers))
"""
OTHER = "g++" if Toolchain().compiler == "clang++" else "clang++"
TRAVELLING = [name for name, case in CASES.items() if not case.refusal]


@pytest.fixture(
    scope="module",
    params=[{}, pytest.param({"CXX": OTHER}, marks=pytest.mark.slow)],
    ids=["usual", OTHER],
)
def sent(request):
    makers = {name: textwrap.dedent(case.make) for name, case in CASES.items()}
    return pickle.loads(python(SENDER, data=pickle.dumps((SOURCE, makers)), env=request.param))


@pytest.fixture(scope="module")
def answers(sent):
    asked = {name: (sent[name], CASES[name].ask) for name in TRAVELLING}
    return pickle.loads(python(WORKER, data=pickle.dumps(asked), env=NO_COMPILER))


@pytest.mark.parametrize("name", TRAVELLING)
def test_a_class_arrives_with_its_behaviour(name, sent, answers):
    assert isinstance(sent[name], bytes), sent[name]
    assert answers[name] == CASES[name].answer


@pytest.mark.parametrize("name", [name for name in CASES if name not in TRAVELLING])
def test_a_class_that_cannot_be_saved_is_refused_by_its_members_names(name, sent):
    assert sent[name][:10] == "SaveError:"
    assert [word for word in CASES[name].refusal if word not in sent[name]] == []
