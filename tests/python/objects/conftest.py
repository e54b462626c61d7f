import pytest
from once import built_once
from toolchain import IRONPICKLE, Toolchain

import ironpickle as ip


@pytest.fixture(scope="session")
def tables_file(tmp_path_factory):
    def build(folder):
        Toolchain().library(folder / "libtables.so", "tables.cpp", *IRONPICKLE)

    return built_once(tmp_path_factory, "tables", build) / "libtables.so"


@pytest.fixture(scope="session")
def tables(tables_file):
    return ip.load_plugin(tables_file)


@pytest.fixture(scope="session")
def mixers_file(tmp_path_factory):
    def build(folder):
        Toolchain().library(folder / "libmixers.so", "mixers.cpp", *IRONPICKLE)

    return built_once(tmp_path_factory, "mixers", build) / "libmixers.so"


@pytest.fixture(scope="session")
def mixers(mixers_file):
    return ip.load_plugin(mixers_file)
