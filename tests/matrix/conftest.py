import functools

import pytest
from pythons import interpreter_of
from release_fixtures import compiled, old, release

__all__ = ["compiled", "old", "release"]


@pytest.fixture(scope="session")
def interpreter(tmp_path_factory):
    """Gives the path of a Python that has ironpickle, as in `interpreter("3.14")`."""
    return functools.partial(interpreter_of, tmp_path_factory)
