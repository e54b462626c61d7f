"""Real libraries' objects arrive wherever they do with cloudpickle, and behave the same."""

import functools

import pytest
from families import estimators
from sklearn.utils import all_estimators
from sweep import cases_of, sweep

CASES = estimators.cases_for(cls for _, cls in all_estimators())
CASES |= cases_of("estimators", "frames", "arrow", "sparse", "records", "models")
_KEYS = list(CASES)
_BATCH = 60


@functools.cache
def faults_of_batch(number):
    return sweep({key: CASES[key] for key in _KEYS[number * _BATCH : (number + 1) * _BATCH]})


@pytest.mark.parametrize("key", CASES, ids=": ".join)
def test_what_arrives_with_cloudpickle_arrives_with_us(key):
    faults = faults_of_batch(_KEYS.index(key) // _BATCH)[key]
    assert not faults, "\n".join(faults)
