"""Native types as Python classes. Importing these modules gives C++ the functions that it calls."""

from ironpickle._objects import bound, clocks, containers, layer, layer_mode, references

__all__ = ["bound", "clocks", "containers", "layer", "layer_mode", "references"]
