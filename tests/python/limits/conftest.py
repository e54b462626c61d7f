import pytest
from once import built_once
from toolchain import IRONPICKLE, Toolchain


@pytest.fixture(scope="session")
def bounds_file(tmp_path_factory):
    def build(folder):
        Toolchain().library(folder / "libbounds.so", "bounds.cpp", *IRONPICKLE)

    return built_once(tmp_path_factory, "bounds", build) / "libbounds.so"
