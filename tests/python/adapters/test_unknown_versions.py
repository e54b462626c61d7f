"""A framework whose insides have changed. Each case takes away a name that its adapter uses."""

import pytest
from processes import python

pytestmark = pytest.mark.slow

START = """
import torch
model = torch.nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
"""
# Only our adapter needs either.
NO_MODULE = "sys.modules['torch.utils.dlpack'] = None"
NO_ATTRIBUTE = "del torch.nn.Module._compiled_call_impl; model.register_forward_hook(slice)"


@pytest.mark.parametrize("change", [NO_MODULE, NO_ATTRIBUTE], ids=["module", "attribute"])
def test_a_model_travels_by_the_frameworks_own_pickling_with_a_warning(change):
    sent = python(
        START,
        change,
        """
        with warnings.catch_warnings(record=True, action="always") as caught:
            send(ip.dumps((model, optimizer, lambda: model.weight.tolist(), model.weight.tolist())))
        [warning] = caught
        assert warning.category is ip.VersionWarning and warning.filename == "<string>"
        assert f"torch {torch.__version__}" in str(warning.message)

        with raises(ip.SaveError, "generator"):
            ip.dumps((model, (x for x in ())))
        """,
    )
    assert b"torch.tensor" not in sent
    python(
        """
        model, optimizer, weights, expected = ip.loads(data)
        assert weights() == expected and optimizer.param_groups[0]["params"][0] is model.weight
        """,
        data=sent,
    )


def test_a_load_and_the_parameter_functions_are_refused_by_name():
    python(
        START,
        NO_MODULE,
        """
        words = "does not know", f"torch {torch.__version__}", "torch.utils.dlpack", "Upgrade"
        with raises(ip.IncompatibleError, *words):
            ip.loads(data)
        with raises(ip.SaveError, *words):
            ip.save_parameters(model, "model.ipk")
        """,
        data=python(START, "send(ip.dumps(model))"),
    )


def test_an_error_of_the_users_own_is_not_taken_for_that():
    python(
        START,
        """
        class Broken(torch.nn.Module):
            def __getstate__(self):
                return self.missing

        with raises(AttributeError, "missing"):
            try:
                ip.dumps(Broken())
            except Exception as error:
                assert "does not know" not in str([error, getattr(error, "__notes__", ())])
                raise
        """,
    )
