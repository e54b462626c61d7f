"""Reads the sections in which a plugin that Python has compiled keeps its source."""

import json

from ironpickle import _native

SOURCE, RECIPE = ".ironpickle.source", ".ironpickle.recipe"


def source_of(plugin: _native.Plugin) -> str:
    return plugin.section(SOURCE).decode(errors="replace").strip("\n")


def is_cell(plugin: _native.Plugin) -> bool:
    return "cell" in json.loads(plugin.section(RECIPE) or "{}")
