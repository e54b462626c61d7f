"""`make test-full` takes a sample of a sweep, and `make test-matrix` runs the rest."""

import pytest


def sampled(cases, *sample):
    """The parameters of a test. Those outside the sample are marked as wide."""
    assert set(sample) <= set(cases)
    return [pytest.param(one, marks=() if one in sample else pytest.mark.wide) for one in cases]
