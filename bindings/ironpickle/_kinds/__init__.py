"""The kinds of object that cloudpickle refuses or changes, each with its reducer and rebuilder.

Importing a module adds its reducers to `_reducing/dispatch.py`.
"""

from ironpickle._kinds import caches, foreign, handles, native, registered, threads, weak

__all__ = ["caches", "foreign", "handles", "native", "registered", "threads", "weak"]
