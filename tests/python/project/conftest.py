import types

import pytest
from once import built_once
from releases import COMMITS, export, install_unoptimised


@pytest.fixture(scope="session", params=COMMITS)
def release(request, tmp_path_factory):
    """A released `commit`, its exported `source`, and a `site` folder to put in PYTHONPATH.

    `site/ironpickle` is that release's Python package, with its `include` and `lib` folders.
    """
    commit = request.param

    def build(folder):
        install_unoptimised(export(commit, folder / "source"), folder / "site")

    folder = built_once(tmp_path_factory, f"release-{commit}", build)
    return types.SimpleNamespace(commit=commit, source=folder / "source", site=folder / "site")
