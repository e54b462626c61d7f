"""A sample of `make test-matrix`: real libraries' objects, held against cloudpickle."""

import pytest
from families import estimators
from sklearn import ensemble, neighbors, svm
from sweep import cases_of, sweep

ESTIMATORS = estimators.cases_for(
    [ensemble.HistGradientBoostingClassifier, neighbors.KNeighborsClassifier, svm.SVC]
)
SAMPLE = [
    ("estimators", "a pipeline with a notebook's own steps"),
    ("frames", "a frame of Int64"),
    ("frames", "a series of text as str"),
    ("frames", "a grouping by a lambda"),
    ("arrow", "a table of nested"),
    ("arrow", "chunks of dictionary"),
    ("sparse", "csr_array of f8"),
    ("records", "attrs with slots=True"),
    ("records", "msgspec with eq=True"),
]


@pytest.fixture(scope="module")
def faults():
    cases = cases_of(*{family for family, _ in SAMPLE})
    return sweep(ESTIMATORS | {key: cases[key] for key in SAMPLE})


@pytest.mark.parametrize("key", [*ESTIMATORS, *SAMPLE], ids=": ".join)
def test_what_arrives_with_cloudpickle_arrives_with_us(faults, key):
    assert not faults[key], "\n".join(faults[key])
