"""The tools whose builds take too long for CI. `tests/python/carried/` has the others."""

import pytest
from processes import NO_COMPILER, python, sent_by
from scenarios.tools_models import SCENARIOS


@pytest.mark.parametrize("name", ["load", "pybind11 from a path", "nanobind from a path"])
def test_it_reaches_a_process_that_has_no_compiler(name):
    x = "x = torch.from_numpy(x)" if name == "load" else ""
    data = sent_by(SCENARIOS[name], x, "send(ip.dumps((model, x, model(x))))")
    check = "model, x, y = pickle.loads(data); assert model(x).tolist() == y.tolist() != x.tolist()"
    python(check, data=data, env=NO_COMPILER)
