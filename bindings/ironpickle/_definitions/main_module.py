"""Lets a worker's own code pickle, with stock pickle, a class that came from `__main__`.

pickle writes a class's name, once it has checked that the name leads to the class. On the sender it
does. Here `__main__` is another program, so it gets a module `__getattr__` that knows the received
classes. That hides none of its own names, and keeps no class alive. As on the sender, a name leads
to the newest class that has it.

Other code should find `__main__` as it was. So a name leads to its class only once a pickler has
asked for it, or in a forked child, which may be sent such a pickle. A pickler is known by asking
with the class's very own `__qualname__`.
"""

import os
import sys
import weakref
from collections.abc import Callable


class _Lookup:
    def __init__(self, earlier: Callable[[str], object] | None) -> None:
        self.earlier = earlier

    def __call__(self, name: str) -> object:
        try:
            if self.earlier is None:
                raise AttributeError(f"module '__main__' has no attribute {name!r}")
            return self.earlier(name)
        except AttributeError:
            if (cls := _received.get(name)) is None:
                raise
            if name is not cls.__qualname__ and name not in _shown:
                raise
            _shown.add(name)
            return cls


_received: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_shown: set[str] = set()
os.register_at_fork(after_in_child=lambda: _shown.update(_received))


def publish(cls: type) -> None:
    if cls.__module__ not in ("__main__", "__mp_main__") or "." in cls.__qualname__:
        return
    if _received.get(cls.__qualname__) is not cls:
        _received[cls.__qualname__] = cls
    names = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    if type(earlier := names.get("__getattr__")) is not _Lookup:
        names["__getattr__"] = _Lookup(earlier)
