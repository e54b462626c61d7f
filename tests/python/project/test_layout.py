import re

from toolchain import ROOT

LAYERS = ["reflect", "core", "plugins", "bindings"]


def test_each_folder_includes_only_those_before_it():
    for depth, layer in enumerate(LAYERS):
        sources = [
            *(ROOT / layer).glob("*.?pp"),
            *(ROOT / "include/ironpickle" / layer).glob("*.hpp"),
        ]
        included = {
            folder
            for source in sources
            for folder in re.findall(r'#include "(?:ironpickle/)?(\w+)/', source.read_text())
        }
        assert "reflect" in included
        assert included <= set(LAYERS[: depth + 1]), layer
