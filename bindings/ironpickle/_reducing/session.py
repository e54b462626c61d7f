"""One pass of a pickler over a value, with the native graph and the tensors that grow beside it.

The C pickler writes built-in values by itself. For any other object it calls `reducer_override`,
which is `route.cpp`. That asks `plan_for` once for each class, and then follows the plan.

A pass pays only for what its value needs, so it goes through up to three stages:

1. It has met only built-in values, and has no state of ours.
2. It is *open*: it has the few tables that the reducers of `usual_reducers.cpp` fill.
3. It has *begun*: it has all that Python's reducers need.
"""

import copyreg
import functools
import operator
import pickle
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from ironpickle import _native
from ironpickle._base import origins, stock
from ironpickle._base.lazy_numpy import Array, if_imported, numpy
from ironpickle._reducing import dispatch, keys, owned, plans
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.lessons import Lessons
from ironpickle._reducing.manifest import Manifest
from ironpickle._reducing.output import Output
from ironpickle._reducing.plans import Plan


class Review(Protocol):
    """Notes that reducers take during a pass, on what can be known only at its end."""

    def has_learnt(self, session: "Session") -> bool:
        """Whether it has added to the session's lessons what calls for another pass."""


R = TypeVar("R", bound=Review)
T = TypeVar("T")


class Weight:
    """Pickles as its array, which arrives writable even in a read-only buffer."""

    def __init__(self, array: Array) -> None:
        self.array = array

    @staticmethod
    @functools.cache
    def can_have(dtype: "numpy.dtype[Any]") -> bool:
        """Whether the tensor table has that dtype."""
        try:
            _native.as_array(numpy.empty(1, dtype))
        except TypeError:
            return False
        return True


class Node(NamedTuple):
    """A Python object in the native graph, its number there, and those directly under it."""

    obj: object
    number: int
    children: list[object]
    levels: int


class Session(pickle.Pickler):
    reducer_override = _native.route
    dump_shallow = _native.dump_shallow
    open = _native.open_session
    is_open = begun = False
    native: _native.Dump = cast(Any, None)
    # Whether `cargo.words_matter`, once C++ has asked.
    words_matter: bool | None = None
    plans: dict[type, Plan | None] = {}  # noqa: RUF012 (`begin` replaces it before it is filled)
    # An owner of the passes may put this in the place of `reduce`, and may ask that it also get the
    # objects which need nothing from us.
    override: Callable[[Any], Any] | None = None
    overrides_all = False
    # Its reductions are only read, for a change hash or a fingerprint.
    is_for_digest = False

    destination = Destination()
    file: Output
    # The pickle's own out-of-band buffers, if the destination takes those.
    buffers: Sequence[pickle.PickleBuffer] = ()
    # The pass before this one, if the value needed more than one.
    earlier: "Session | None" = None

    # `open` makes these. The objects that the pickler is inside, each beginning with its scope.
    entered: list[tuple[Any, ...]]
    # For the globals and cells of functions: see `functions.hpp`.
    stand_ins: dict[int, Any]
    # They become the manifest's.
    definitions: list[Any]
    sources: dict[str, Any]

    def begin(self) -> None:
        self.open()
        self.begun = True
        self.plans = {}
        self.keyed: dict[int, tuple[object, int]] = {}
        if self.native is None:
            graph = self.lessons.graph if self.earlier else None
            namer = self.destination.file or self.destination.preview
            self.native = _native.Dump(namer is not None, graph)
        self.manifest = Manifest(self.native, self.definitions, self.sources)
        self.nodes: dict[int, Node] = {}
        self.metaclass_users: dict[type, type] = {}
        self._kept: dict[type, Any] = {}
        self._reviews: dict[type, Review] = {}

    @functools.cached_property
    def lessons(self) -> Lessons:
        return self.earlier.lessons if self.earlier else Lessons()

    def plan_for(self, obj: object) -> Plan | None:
        if not self.begun:
            self.begin()
        cls, host = type(obj), self.destination.host
        if host and (theirs := dispatch.hosts_reducer_for(cls, host.table)):
            plan = self._for_this_pass(obj, plans.plan_for(obj, theirs, self.destination))
        elif kept := _native.kept_plan(self.destination.kept_plans(), cls):
            plan = kept[0] if kept[1] and not self.earlier else self._for_this_pass(obj, kept[0])
        else:
            version = _native.version_of(cls)
            common = plans.plan_for(obj, dispatch.reducer_for(obj), self.destination)
            plan = self._for_this_pass(obj, common)
            if _native.version_of(cls) == version:  # Another thread may have changed it meanwhile.
                # An instance may name a home of its own, and a key needs a pass that has begun.
                is_alike = _reduces_as_object(cls) or not cls.__dictoffset__
                is_final = plan is common and is_alike and not (plan and plan.is_keyed)
                _native.keep_plan(self.destination.kept_plans(), cls, common, is_final)
        self.plans[cls] = plan = plan or (Plan(None) if self.overrides_all else None)
        return plan

    def _for_this_pass(self, obj: object, plan: Plan | None) -> Plan | None:
        cls = type(obj)
        if issubclass(cls, type | types.FunctionType):
            return plan
        if not (_reduces_as_object(cls) or cls is if_imported.ndarray) or cls is if_imported.ufunc:
            plan = self._with_home(obj, plan)
        borrowed = self.lessons.borrowed.values() if self.earlier else ()
        if owned.has_instances(cls) or any(type(one) is cls for one, _, _ in borrowed):
            plan = plan or Plan(None)
            plan = plan._replace(reducer=functools.partial(_reduce_owned, plan.reducer))
        return plan

    def _with_home(self, obj: object, plan: Plan | None) -> Plan | None:
        """An object may reduce to its name. Pickle then writes its module's without telling us."""
        home = home_of(obj)
        reducer, fallback, *scope = plan or Plan(None)
        if home == type(obj).__module__ and not callable(obj):
            self.manifest.carry(home)
            if home in sys.stdlib_module_names:
                return plan
        else:
            reducer = functools.partial(_reduce_named, reducer)
        usual = fallback or operator.methodcaller("__reduce_ex__", self.destination.protocol)
        return Plan._make((reducer, functools.partial(_noting_name, usual, self.manifest), *scope))

    def reduce(self, obj: object) -> Any:
        """Our reduction, or NotImplemented."""
        plan = self.plans[type(obj)] if type(obj) in self.plans else self.plan_for(obj)
        return plan.reducer(obj, self) if plan and plan.reducer else NotImplemented

    def needs_container(self) -> bool:
        """Whether a bare pickle cannot hold what was written."""
        return bool(self.buffers) or (
            self.manifest.needs_container() if self.begun else self.has_code_or_arrays()
        )

    def has_code_or_arrays(self) -> bool:
        """For one that has not begun."""
        return self.is_open and (bool(self.sources) or self.native is not None)

    def reduction_of(self, obj: Any) -> Any:
        """The reduction that the pickler would use: ours, or the object's own. A string means that
        it goes by reference."""
        reduced = self.reduce(obj)
        if reduced is not NotImplemented:
            return reduced
        if reducer := copyreg.dispatch_table.get(type(obj)):
            return reducer(obj)
        if issubclass(type(obj), type | types.FunctionType):
            return obj.__qualname__
        return obj.__reduce_ex__(self.destination.protocol)

    def goes_by_reference(self, definition: Any) -> bool:
        if definition.__module__ == "__main__":
            host, name = self.destination.host, definition.__qualname__.partition(".")[0]
            return host is not None and name in host.shared_main and stock.is_named(definition)
        return stock.goes_by_reference(definition)

    def is_imported(self, module: str) -> bool:
        """Whether a name in that module, which this process has, can stand for what it leads to."""
        return module != "__main__" and stock.goes_by_reference(sys.modules[module])

    def once(self, reducer: Callable[[Any], Any], obj: object) -> Any:
        """A host's reducer may duplicate a descriptor, so a second pass must not call it again."""
        results = self.lessons.results
        if id(obj) not in results:
            reduced = reducer(obj)
            if isinstance(reduced, tuple) and any(part is not None for part in reduced[3:5]):
                return reduced  # Its iterators serve one pass only.
            results[id(obj)] = obj, reducer, reduced
        return results[id(obj)][2]

    def forget_users_results(self) -> None:
        """The next pass calls the user's own reducers again, also those that `once` has called."""
        results = self.lessons.results
        for key, (_, reducer, _) in list(results.items()):
            if not origins.is_installed(getattr(reducer, "__module__", None)):
                del results[key]

    def kept(self, kind: type[T]) -> T:
        """This pass's one instance of that class."""
        if kind not in self._kept:
            self._kept[kind] = kind()
        found: T = self._kept[kind]
        return found

    def review(self, kind: type[R]) -> R:
        """The same, and `needs_another_pass` will ask it."""
        found = self._reviews[kind] = self.kept(kind)
        return found

    def has_learnt_of_graph(self) -> bool:
        """Whether the native graph must be written again."""
        if is_wrong := self.native.needs_another_pass():
            self.lessons.graph = self.native
        return is_wrong

    def needs_another_pass(self) -> bool:
        """Called once, when the pickler has finished."""
        if self._reviews and any([one.has_learnt(self) for one in self._reviews.values()]):  # noqa: C419
            return True
        if self.nodes and self.has_learnt_of_graph():
            return True
        self.manifest.has_late_keys = bool(self.keyed) and keys.has_early_keys(self.keyed, self)
        return False


def _reduces_as_object(cls: Any) -> bool:
    return cls.__reduce__ is object.__reduce__ and cls.__reduce_ex__ is object.__reduce_ex__


def home_of(obj: object) -> str:
    try:
        home = object.__getattribute__(obj, "__module__")
    except (AttributeError, TypeError):
        home = None
    return home if type(home) is str else type(obj).__module__


def _reduce_named(reducer: Reducer | None, obj: Any, session: Session) -> Any:
    reduced = reducer(obj, session) if reducer else NotImplemented
    if reduced is NotImplemented or type(reduced) is str:
        session.manifest.carry(home_of(obj))
    return reduced


def _noting_name(usual: Callable[[Any], Any], manifest: Manifest, obj: Any) -> Any:
    if type(reduced := usual(obj)) is str:
        is_unlabelled = type(obj) is if_imported.ufunc and not hasattr(obj, "__module__")
        manifest.add_import(_module_with(obj, reduced) if is_unlabelled else home_of(obj))
    return reduced


# It searches every module, as pickle is about to. SciPy's ufuncs need that.
_module_with = functools.lru_cache(256)(vars(pickle)["whichmodule"])


def _reduce_owned(reducer: Reducer | None, obj: Any, session: Session) -> Any:
    if session.earlier and (borrowed := session.lessons.borrowed.get(id(obj))):
        session.manifest.carry(borrowed[1][0])
        session.manifest.add_import(borrowed[1][0])
        return owned.refer_to(*borrowed)
    home = owned.home_by_identity(obj)
    if home is None:
        return reducer(obj, session) if reducer else NotImplemented
    session.manifest.carry(home[0])
    if owned.is_logger(obj):
        session.manifest.add_import(home[0])
        return owned.refer_to(obj, home, {})
    copy = reducer(obj, session) if reducer else NotImplemented
    if copy is NotImplemented:
        # Every receiver has the standard library, but another Python may lack a private class.
        is_private = type(obj) is not object and origins.is_standard(home[0])
        copy = None if is_private else owned.blank_like(obj)
    session.manifest.add_import(home[0], is_required=copy is None)
    return owned.refer_to(obj, home, {}, copy)
