"""The classes and functions of `__main__`, on their way to another of multiprocessing's processes.

One that has such a definition must use its own, as it does without us: a copy would not see the
globals that a pool's initializer sets, or the locks that a fork inherits. But the sender does not
know which process will read a message. So it writes a definition in one of three ways:

- By name, if every process has it. This costs nothing, however large the globals are.
- By value, if none can have it, as when a notebook spawns its workers.
- Otherwise by value, with its name and a stamp. A receiver whose own definition has that stamp
  takes its own, and drops the copy. If the value cannot be saved, the error goes in its place, and
  only a receiver that lacks the definition raises it.
"""

import dis
import functools
import inspect
import itertools
import multiprocessing
import multiprocessing.context
import os
import pickle
import sys
import threading
import types
from collections.abc import Callable, Iterator, Set
from typing import Any, NamedTuple

from ironpickle import _native
from ironpickle._base import rebuilders, stock
from ironpickle._base.envelope import Call
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import made, rebuilder, then

_KINDS = type, types.FunctionType, type(functools.cache(len))

# The process that numbered a definition, that number, and the digests of the definition's code.
Stamp = tuple[int, int, list[int]]

# By name: the definition, the process that numbered it, and its number. Forks inherit these.
_numbered: dict[str, tuple[object, int, int]] = {}
_numbers = itertools.count()
# The definitions that were there at the fork of every child that is still running.
_in_every_fork: dict[str, object] = {}


class Main:
    """Decides for one message."""

    def __init__(self) -> None:
        # The names whose definitions the pickler is in the middle of, the innermost last.
        self._open: list[str] = []
        self._errors: dict[str, str] = {}

    def __contains__(self, name: object) -> bool:
        """Whether every process has it."""
        if not isinstance(name, str):
            return False
        if "fork" in self._methods and _in_every_fork.get(name, self) is not _globals().get(name):
            return False
        return self._methods == {"fork"} or name in _script().unindented

    def _may_be_fork(self) -> bool:
        return not self._methods or "fork" in self._methods

    @functools.cached_property
    def _methods(self) -> set[str]:
        """How the possible receivers were started. It is empty if none has been started yet."""
        if multiprocessing.context.get_spawning_popen() is not None:
            return {"spawn"}
        processes = multiprocessing.active_children()
        if multiprocessing.parent_process() is not None:
            processes.append(multiprocessing.current_process())
        usual = multiprocessing.get_start_method(allow_none=True) or "fork"
        return {getattr(one, "_start_method", None) or usual for one in processes}

    def reduce(self, obj: Any, by_value: Callable[[Any], Any]) -> Any:
        if not (
            issubclass(type(obj), _KINDS)
            and getattr(obj, "__module__", None) == "__main__"
            and _find(qualname := getattr(obj, "__qualname__", "")) is obj
        ):
            return by_value(obj)
        name = qualname.partition(".")[0]
        if name in self or not (self._may_be_fork() or _has_script()):
            return by_value(obj)
        if name in self._errors:
            return made("main", qualname, _stamp_of(name), None, self._errors[name])
        self._open.append(name)
        reduced = by_value(obj)
        if not isinstance(reduced, tuple):
            self._open.pop()
            return reduced
        create, args, state, _, _, setter = (*reduced, None, None, None, None)[:6]
        chosen = made("main", qualname, _stamp_of(name), create, args)
        return then(chosen, "main.state", qualname, setter, state, _Then(self._open.pop))

    def leave_out_cause_of(self, error: Exception) -> bool:
        """After a failed pass. False unless it failed inside a copy that may not be needed."""
        needed = () if self._may_be_fork() else _script().guarded
        names = [name for name in self._open if name not in needed]
        if not names or isinstance(error, MemoryError):
            return False
        self._errors[names[-1]] = " ".join([str(error), *getattr(error, "__notes__", ())])
        return True

    def begin_pass(self) -> None:
        self._open.clear()

    def deliver(self, obj: Any, parts: list[bytes]) -> list[bytes]:
        """A pool's worker dies if it cannot load its task, and the caller then waits for ever. So
        a task that may raise is loaded by a second task, whose error the pool passes on."""
        if not (self._errors and (_is_pools_task(obj) or _is_executors_task(obj))):
            return parts
        work: tuple[Any, ...] = rebuilders.make, ("task", b"".join(parts)), {}
        second = (*obj[:2], *work) if type(obj) is tuple else Call(type(obj), obj.work_id, *work)
        return [pickle.dumps(second)]


class _Then:
    """Calls a function on the sender when the pickler gets to it."""

    def __init__(self, action: Callable[[], object]) -> None:
        self._action = action

    def __reduce__(self) -> tuple[Any, ...]:
        self._action()
        return tuple, ()


@rebuilder("main")
def _own_or_copy(qualname: str, stamp: Stamp, create: Any, args: Any) -> Any:
    """Without `create`, `args` is the reason why there is no copy."""
    name = qualname.partition(".")[0]
    if (own := _find(qualname)) is not None and _has_stamp(name, stamp):
        return own
    if create is None:
        raise SaveError(f"the receiver does not have {name}, and it could not be sent: {args}")
    return create(*args)


@rebuilder("main.state")
def _fill_copy(obj: object, qualname: str, setter: Any, state: Any, _: object) -> None:
    if obj is not _find(qualname) and state is not None:
        (setter or rebuilders.set_attributes)(obj, state)


@rebuilder("task")
def _run_task(message: bytes) -> Any:
    task = pickle.loads(message)
    function, args, keywords = (
        task[2:] if type(task) is tuple else (task.fn, task.args, task.kwargs)
    )
    return function(*args, **keywords)


def _is_executors_task(obj: object) -> bool:
    return type(obj) is getattr(sys.modules.get("concurrent.futures.process"), "_CallItem", None)


def _is_pools_task(obj: object) -> bool:
    target = getattr(threading.current_thread(), "_target", None)
    return type(obj) is tuple and getattr(target, "__qualname__", "") == "Pool._handle_tasks"


def _globals() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def _find(qualname: str) -> Any:
    """Not by the module's attributes, which also lead to the classes that it has received."""
    name, *parts = qualname.split(".")
    found = _globals().get(name)
    for part in parts:
        found = getattr(found, part, None)
    return found


def _stamp_of(name: str) -> Stamp:
    definition = _globals()[name]
    return *_number(name, definition), sorted(_digests_of(definition))


def _has_stamp(name: str, stamp: Stamp) -> bool:
    """Numbers tell exactly, but only forks share them. Otherwise the code must tell. One common
    method is enough, since either side may have patched the others."""
    own = _globals().get(name)
    definition, process, number = _numbered.get(name, (None, 0, 0))
    if definition is own and process == stamp[0]:
        return number == stamp[1]
    if not issubclass(type(own), _KINDS):
        return False
    digests = set(_digests_of(own))
    return not digests.isdisjoint(stamp[2]) if digests else not stamp[2]


def _number(name: str, definition: object) -> tuple[int, int]:
    if name not in _numbered or _numbered[name][0] is not definition:
        _numbered[name] = definition, os.getpid(), next(_numbers)
    return _numbered[name][1:]


def _digests_of(definition: Any) -> Iterator[int]:
    """Of the code that was written for it, and not of what decorators have added."""
    is_class = issubclass(type(definition), type)
    for part in list(vars(definition).values()) if is_class else [definition]:
        if type(part) in (*_KINDS[1:], classmethod, staticmethod):
            code = getattr(inspect.unwrap(part), "__code__", None)
            if code and (not is_class or code.co_qualname.startswith(definition.__qualname__)):
                yield _native.notes_of(code)[0]


def note_fork(is_installed: bool) -> None:
    """Also before `install`, which may come after the pool."""
    now = {name: one for name, one in _globals().copy().items() if issubclass(type(one), _KINDS)}
    for name, one in now.items():
        _number(name, one)
        if is_installed and isinstance(one, type) and one.__module__ == "__main__":
            stock.id_of(one, is_ours=True)  # So that it is one class if it goes by value.
    if multiprocessing.active_children() or multiprocessing.parent_process():
        now = {name: one for name, one in now.items() if _in_every_fork.get(name) is one}
    _in_every_fork.clear()
    _in_every_fork.update(now)


def _has_script() -> bool:
    """A child that is not forked runs a script again."""
    main = _globals()
    name = getattr(main.get("__spec__"), "name", "")
    return "__file__" in main and not name.endswith("__main__") and "get_ipython" not in main


class _Script(NamedTuple):
    """Shortcuts, from the running script's bytecode. For any other name the receiver decides."""

    # The names that it binds only in statements of its top level, which every child runs.
    unindented: Set[str] = frozenset()
    # Those that it binds only under its `__main__` guard. An error in one is raised at once.
    guarded: Set[str] = frozenset()


def _script() -> _Script:
    return _read_script(_globals()["__file__"]) if _has_script() else _Script()


@functools.cache
def _read_script(path: str) -> _Script:
    frame, code = sys._current_frames().get(threading.main_thread().ident or 0), None
    while frame is not None:
        if frame.f_code.co_name == "<module>" and frame.f_code.co_filename == path:
            code = frame.f_code
        frame = frame.f_back
    top, guarded, others = set[str](), set[str](), set[str]()
    indented = others
    for step in dis.get_instructions(code) if code else ():
        if step.opname == "LOAD_CONST" and step.argval == "__main__":
            indented = guarded
        elif step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            if step.positions and step.positions.col_offset == 0:
                top.add(step.argval)
                indented = others
            else:
                indented.add(step.argval)
    return _Script(top - guarded - others, guarded - top - others)
