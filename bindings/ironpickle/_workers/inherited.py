"""The classes and functions of `__main__`, on their way to another of multiprocessing's processes.

One that has such a definition must use its own, as it does without us: a copy would not see the
globals that a pool's initializer sets, or the locks that a fork inherits. But the sender does not
know which process will read a message. So it writes a definition in one of three ways:

- By name, if every possible receiver has it. This costs nothing, however large the globals are.
- By value, if none can have it, as when a notebook spawns its workers.
- Otherwise the message is written twice: with names, and with copies. A receiver whose own
  definitions have the sender's stamps loads only the first. Any other loads the second, and still
  drops each copy that it has no need of. If a copy cannot be saved, the error goes in its place,
  and only a receiver that lacks the definition raises it.
"""

import ast
import functools
import inspect
import multiprocessing
import multiprocessing.context
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ironpickle import _native
from ironpickle._base import rebuilders, stock
from ironpickle._base.envelope import Call
from ironpickle._base.errors import LoadError, SaveError
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._reducing.session import Session
from ironpickle._workers import forks

_EXECUTORS = "concurrent.futures.process"

# The process that numbered a definition, that number, and the digests of the definition's code.
Stamp = tuple[int, int, list[int]]

# The processes of the last pool that was asked about, and by name the functions that they all have.
_vouched: tuple[list[Any], dict[str, object]] = [], {}


class Main:
    """Decides for one message."""

    def __init__(self, obj: object) -> None:
        self._obj = obj
        self._answers: dict[str, bool | None] = {}
        self._sends_copies = True
        # The names in this pass that only the receiver can decide on.
        self._stamps: dict[str, Stamp] = {}
        # The names whose definitions the pickler is in the middle of, the innermost last.
        self._open: list[str] = []
        self._errors: dict[str, str] = {}

    def __contains__(self, name: object) -> bool:
        """Whether it goes by name."""
        if not isinstance(name, str):
            return False
        if name not in self._answers:
            self._answers[name] = self._receiver_has(name)
        answer = self._answers[name]
        return not self._sends_copies if answer is None else answer

    def _receiver_has(self, name: str) -> bool | None:
        """None if that is unknown, or depends on who receives."""
        if multiprocessing.context.get_spawning_popen() is not None:
            return _script_has(name)
        processes = self._pool or forks.relatives()
        answers = {_has(one, name) for one in processes} or {_script_has(name) or None}
        if answers == {False} and not self._pool and any(map(_is_forked, processes)):
            return None  # A queue may keep the message for a later fork.
        return answers.pop() if len(answers) == 1 else None

    @functools.cached_property
    def _pool(self) -> list[Any]:
        return _pool_for(self._obj)

    def reduce(self, obj: Any, session: Session) -> Any:
        by_value = session.reduce
        if not (
            issubclass(type(obj), forks.DEFINITIONS)
            and getattr(obj, "__module__", None) == "__main__"
            and _find(qualname := getattr(obj, "__qualname__", "")) is obj
        ):
            return by_value(obj)
        name = qualname.partition(".")[0]
        is_by_name = name in self
        if self._answers[name] is None and name not in self._stamps:
            self._stamps[name] = self._stamp_of(name)
        if is_by_name:  # Whatever it uses of the carried modules must be up to date there.
            session.manifest.carry_chosen()
        if is_by_name or name not in self._stamps:
            return by_value(obj)
        if name in self._errors:
            return made("main", qualname, self._stamps[name], None, self._errors[name])
        self._open.append(name)
        reduced = by_value(obj)
        if not isinstance(reduced, tuple):
            self._open.pop()
            return reduced
        create, args, state, _, _, setter = (*reduced, None, None, None, None)[:6]
        chosen = made("main", qualname, self._stamps[name], create, args)
        return then(chosen, "main.state", qualname, setter, state, _Then(self._open.pop))

    def _stamp_of(self, name: str) -> Stamp:
        definition = forks.main_globals()[name]
        return *forks.number(name, definition), sorted(_digests_of(definition))

    def leave_out_cause_of(self, error: Exception) -> bool:
        """After a failed pass. False unless it failed inside a copy that may not be needed."""
        if not self._open or isinstance(error, MemoryError):
            return False
        self._errors[self._open[-1]] = " ".join([str(error), *getattr(error, "__notes__", ())])
        return True

    def begin_pass(self) -> None:
        self._open.clear()
        self._stamps.clear()

    def may_lack_a_name(self) -> bool:
        """A child that runs the script again may take another branch of it."""
        if not any(self._answers.values()) or all(map(_is_forked, self._pool or forks.relatives())):
            return False
        return any(has and name in _script().indented for name, has in self._answers.items())

    def deliver(self, write: Callable[[], list[bytes]]) -> list[bytes]:
        self._sends_copies = False
        parts, obj = write(), self._obj
        is_task = _is_pools_task(obj) or _is_executors(obj, "_CallItem")
        if not (self._stamps or (is_task and self.may_lack_a_name())):
            return parts
        with_copies = with_names = b"".join(parts)
        if stamps := self._stamps.copy():
            self._sends_copies = True
            with_copies = b"".join(write())
        task = None if not is_task else obj[:2] if type(obj) is tuple else vars(obj)["work_id"]
        call = Call(rebuilders.make, "task", with_names, stamps, with_copies, task)
        return [pickle.dumps(call)]


def _pool_for(obj: object) -> list[Any]:
    """The workers, if the message is a task. For a result, this one stands for its parent."""
    thread = threading.current_thread()
    if _is_pools_task(obj):
        return list(vars(thread)["_args"][3])
    if _is_executors(obj, "_CallItem"):
        for manager in map(vars, threading.enumerate()):
            if getattr(manager.get("call_queue"), "_thread", None) is thread:
                return list(manager.get("processes", {}).copy().values())
    is_result = _is_executors(obj, "_ResultItem") or _is_pools_result(obj)
    return [multiprocessing.current_process()] if is_result else []


def pool_has(function: Any, message: object) -> bool:
    """Whether the message is for a pool, all of whose processes surely have this function."""
    global _vouched
    pool, name = _pool_for(message), function.__qualname__
    if not pool or "." in name:
        return False
    known = _vouched[1] if _vouched[0] == pool else {}
    if known.get(name) is not function:
        main = Main(message)
        if _find(name) is not function or name not in main or main.may_lack_a_name():
            return False
        _vouched = pool, known | {name: function}
    return True


class Ranks(Main):
    """The same for MPI. Its ranks run one script, and its executors' workers run that unguarded.

    A message may be large and go out of band, so it is written only once: with copies, which a
    receiver drops if it has its own.
    """

    def _receiver_has(self, name: str) -> bool | None:
        return _script_has(name) or None

    def _stamp_of(self, name: str) -> Stamp:
        return -1, 0, super()._stamp_of(name)[2]  # Another host's process may have our id.

    def deliver(self, write: Callable[[], list[bytes]]) -> list[bytes]:
        return write()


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
def _load(with_names: bytes, stamps: dict[str, Stamp], with_copies: bytes, task: Any) -> Any:
    """A pool's worker dies if it cannot load its task, and the caller then waits for ever. So it
    gets a task that raises the error instead. `task` is what the pool knows the task by."""
    has_all = all(_has_stamp(name, stamp) for name, stamp in stamps.items())
    try:
        return pickle.loads(with_names if has_all else with_copies)
    except Exception as error:
        if task is None:
            raise
        work: tuple[Any, ...] = _fail, (error,), {}
    if type(task) is tuple:
        return *task, *work
    return sys.modules[_EXECUTORS]._CallItem(task, *work)


def _fail(error: Exception) -> None:
    if isinstance(error, SaveError | LoadError):
        raise error
    advice = (
        " If the script defines that only in the parent, put it under `if __name__ == '__main__':`."
    )
    lacks = isinstance(error, AttributeError) and "__mp_main__" in str(error)
    raise LoadError(f"the worker cannot load its task: {error!r}.{advice * lacks}") from error


def _is_executors(obj: object, kind: str) -> bool:
    return type(obj) is getattr(sys.modules.get(_EXECUTORS), kind, None)


def _runs(runner: object, function: str) -> bool:
    target = getattr(runner, "_target", None)
    is_pools = getattr(target, "__module__", None) == "multiprocessing.pool"
    return is_pools and getattr(target, "__name__", None) == function


def _is_pools_task(obj: object) -> bool:
    return type(obj) is tuple and _runs(threading.current_thread(), "_handle_tasks")


def _is_pools_result(obj: object) -> bool:
    match obj:
        case tuple((int(), int(), tuple((bool(), _)))):
            return _runs(multiprocessing.current_process(), "worker")
    return False


def _is_forked(process: object) -> bool:
    method = getattr(process, "_start_method", None) or multiprocessing.get_start_method(True)
    return process in forks.at_fork or method in ("fork", None)


def _has(process: object, name: str) -> bool | None:
    if process in forks.at_fork:
        return forks.at_fork[process].get(name, process) is forks.main_globals().get(name)
    return None if _is_forked(process) else _script_has(name)


def _find(qualname: str) -> Any:
    """Not by the module's attributes, which also lead to the classes that it has received."""
    name, *parts = qualname.split(".")
    found = forks.main_globals().get(name)
    for part in parts:
        found = getattr(found, part, None)
    return found


def _has_stamp(name: str, stamp: Stamp) -> bool:
    """Numbers tell exactly, but only forks share them. Otherwise the code must tell. One common
    method is enough, since either side may have patched the others."""
    own = forks.main_globals().get(name)
    definition, process, number = forks.numbered.get(name, (None, 0, 0))
    if definition is own and process == stamp[0]:
        return number == stamp[1]
    if not issubclass(type(own), forks.DEFINITIONS):
        return False
    digests = set(_digests_of(own))
    return not digests.isdisjoint(stamp[2]) if digests else not stamp[2]


def _digests_of(definition: Any) -> Iterator[int]:
    """Of the code that was written for it, and not of what decorators have added."""
    is_class = issubclass(type(definition), type)
    for part in list(vars(definition).values()) if is_class else [definition]:
        if type(part) in (*forks.DEFINITIONS[1:], classmethod, staticmethod):
            code = getattr(inspect.unwrap(part), "__code__", None)
            if code and (not is_class or code.co_qualname.startswith(definition.__qualname__)):
                yield _native.notes_of(code).digest


def claim_classes() -> None:
    """Before a fork, so that each is one class if it goes by value."""
    for one in forks.definitions().values():
        if isinstance(one, type) and one.__module__ == "__main__":
            stock.id_of(one, is_ours=True)


class _Script(NamedTuple):
    """What a child that is not forked has, since it runs the script again."""

    # By name: True if it is bound only outside the `__main__` guard, False if only under it.
    binds: dict[str, bool | None]
    indented: set[str]


def _script_has(name: str) -> bool | None:
    main = forks.main_globals()
    module = getattr(main.get("__spec__"), "name", "")
    if "__file__" not in main or module.endswith("__main__") or "get_ipython" in main:
        return False
    return _script().binds.get(name)


def _script() -> _Script:
    return _read_script(forks.main_globals().get("__file__", ""))


@functools.cache
def _read_script(path: str) -> _Script:
    found, indented = script = _Script({}, set())
    try:
        nodes: list[tuple[ast.AST, bool | None]] = [(ast.parse(Path(path).read_bytes()), True)]
    except (OSError, SyntaxError, ValueError):
        return script
    for node, runs in nodes:
        inside: list[Any] = list(ast.iter_child_nodes(node))
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
            ):
                found[name] = runs if found.get(name, runs) is runs else None
                if node.col_offset:
                    indented.add(name)
            case ast.comprehension():
                nodes += [(one, runs) for one in inside if one is not node.target]
            case ast.If() if runs is not False and "__name__" in (test := ast.unparse(node.test)):
                body = False if test == "__name__ == '__main__'" else None
                nodes += [(one, body if one in node.body else None) for one in inside]
            case _:
                nodes += [(one, runs) for one in inside]
    return script
