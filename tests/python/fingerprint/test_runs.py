"""Each kind of value, in fresh processes. tests/matrix has the frameworks and the C++ cells."""

import pytest
from fingerprint_cases import PLAIN
from fingerprint_runs import Promises, Runs


@pytest.fixture(scope="module")
def runs():
    return Runs(PLAIN)


@pytest.mark.parametrize("name", PLAIN)
class TestKinds(Promises):
    pass
