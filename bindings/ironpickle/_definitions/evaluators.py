"""Expressions that Python computes on first use: annotations, bounds, defaults and type aliases.

The compiler turns each into a function, its *evaluator*. If that can be computed, the result goes
as an `Evaluated`, with the expression's text, and nothing that was needed to compute it. Otherwise,
as when it names something undefined, it stays lazy: the function goes, with what it names.

An evaluator in a class looks its names up in the class's whole namespace, which it has in a cell.
The copy of that cell has only the names that it reads.

None of this is needed to run the code. So what cannot be saved stays behind, and its name is then
undefined on the receiver. So is one that the receiver cannot load: see `optional.py`.
"""

import contextlib
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from ironpickle import _native
from ironpickle._base import stock, versions
from ironpickle._base.envelope import Call
from ironpickle._base.errors import OptionalStep
from ironpickle._base.rebuilders import made, make, rebuilder
from ironpickle._definitions import lazy_imports, libraries, optional, source_table, submodules
from ironpickle._reducing import change_hash
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

_CLASS_NAMESPACE = "__classdict__"
_texts: weakref.WeakKeyDictionary[types.FunctionType, Any] = weakref.WeakKeyDictionary()


@rebuilder("evaluated")
class Evaluated:
    """An evaluator that has its answers. For annotations, both are dicts."""

    __slots__ = ("text", "value")

    def __init__(self, value: Any, text: Any) -> None:
        self.value, self.text = value, text

    def __call__(self, format: int = versions.VALUE, /) -> Any:
        if format in (versions.VALUE, versions.FORWARDREF):
            return _fresh(self.value)
        if format == versions.STRING and self.text is not None:
            return _fresh(self.text)
        raise NotImplementedError(format)

    def as_written(self, session: Session) -> "Evaluated":
        """An answer that the receiver cannot load arrives as its text."""
        if not versions.HAS_LAZY_ANNOTATIONS:
            return self
        value, text, shown = self.value, self.text, versions.annotationlib.type_repr

        def spare_for(name: str) -> object:
            return stock.copied(
                (text if type(text) is dict else {}).get(name) or shown(value[name])
            )

        if type(value) is dict:
            return Evaluated(optional.table(value, session, spare_for), text)
        spare = tuple(map(shown, value)) if type(value) is tuple else text or shown(value)
        return Evaluated(optional.or_else(value, stock.copied(spare), session), text)

    def __reduce__(self) -> tuple[Any, ...]:
        return made("evaluated", _fresh(self.value), _fresh_text(self.text))


def _fresh_text(text: Any) -> Any:
    if type(text) is dict:
        text = {name: stock.copied(one) for name, one in text.items()}
    return _fresh(stock.copied(text))


def _fresh(answer: Any) -> Any:
    if type(answer) is not dict:
        return answer
    return {stock.copied(name): one for name, one in answer.items()}


class Deferred:
    """Pickles as its evaluator, still lazy."""

    def __init__(self, function: types.FunctionType) -> None:
        self.function = function


def evaluated(evaluator: Any, read: Callable[[], Any], is_annotate: bool) -> Evaluated | None:
    """`read` gives the value, which its owner may have cached. None if it must stay lazy."""
    if _would_import(evaluator):
        return None
    with OptionalStep():
        return Evaluated(read(), _text_of(evaluator, is_annotate))
    return None


def _would_import(evaluator: Any) -> bool:
    if not versions.LAZY_IMPORT or type(evaluator) is not types.FunctionType:
        return False
    return any(map(lazy_imports.is_pending, _globals_of(evaluator).values()))


def _text_of(evaluator: Any, is_annotate: bool) -> Any:
    is_function = type(evaluator) is types.FunctionType
    if not versions.HAS_LAZY_ANNOTATIONS or evaluator is None:
        return None
    if is_function and evaluator in _texts:
        return _texts[evaluator]
    library = versions.annotationlib
    call = library.call_annotate_function if is_annotate else library.call_evaluate_function
    with OptionalStep():
        asked = evaluator
        if _would_import(evaluator):  # annotationlib first calls it with its real globals.
            asked = types.FunctionType(evaluator.__code__, {}, closure=evaluator.__closure__)
        text = call(asked, library.Format.STRING)
        return _texts.setdefault(evaluator, text) if is_function else text
    return None


def _as_evaluated(function: types.FunctionType) -> Evaluated | None:
    is_annotate = function.__code__.co_name == "__annotate__"
    return evaluated(function, lambda: function(versions.VALUE), is_annotate)


def reduce(function: types.FunctionType, session: Session) -> Any:
    known = _as_evaluated(function)
    if known is not None and optional.may_go(known.value, session):
        return known.as_written(session).__reduce__()
    return _reduce_deferred(Deferred(function), session)


def or_text(evaluator: Any, is_annotate: bool) -> object:
    """What to write for one that stays lazy. It has no source, so another Python gets its text."""
    function = evaluator.function if type(evaluator) is Deferred else evaluator
    if type(function) is not types.FunctionType:
        return evaluator
    _native.notes_of(function.__code__).row.excuse(function.__code__)
    text = _text_of(function, is_annotate)
    return Call(make, "lazy", evaluator, _fresh_text(text or ({} if is_annotate else None)))


@rebuilder("lazy")
def _rebuild_lazy(evaluator: object, text: Any) -> object:
    is_lost = text is not None and source_table.is_placeholder(evaluator)
    return Evaluated(text, text) if is_lost else evaluator


@reducer(Deferred)
def _reduce_deferred(deferred: Deferred, session: Session) -> Any:
    function = deferred.function
    notes = _native.notes_of(function.__code__)
    notes.row.excuse(function.__code__)
    read = _globals_of(function)
    imports = optional.table(
        dict(enumerate(submodules.needed_by(function, read, notes.mentions))), session
    )
    scope, added = scope_for(function.__globals__, read, session)
    cells = _cells_of(function)
    contents = contents_of(cells, (*notes.globals, *cells))
    closure = tuple(_filled_cell(name, contents, session) for name in cells)
    blanks = tuple(
        types.CellType() if name == _CLASS_NAMESPACE else _native.cell_for(session.stand_ins, cell)
        for name, cell in cells.items()
    )
    slots = slots_for(added, imports) | {"__closure__": closure}
    return _native.reduce_function(session.stand_ins, function, scope, slots, blanks)


def slots_for(read: object, imports: object) -> dict[str, object]:
    """What gives a function those globals, once those values have imported their modules."""
    slots = {"_cloudpickle_submodules": imports} if imports else {}
    return slots | {"__globals__": read} if read else slots


def scope_for(own: dict[str, Any], read: dict[str, Any], session: Session) -> tuple[Any, Any]:
    """What stands for those globals, and what must be added to it."""
    scope = _native.scope_for(session.stand_ins, own)
    if owner := libraries.owner_of(own):
        return libraries.reference_to(owner, scope, read, session.manifest), {}
    return scope, optional.table(read, session)


def _cells_of(function: types.FunctionType) -> dict[str, types.CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _globals_of(function: types.FunctionType) -> dict[str, Any]:
    names = _native.notes_of(function.__code__).globals
    shadowing = contents_of(_cells_of(function), names).get(_CLASS_NAMESPACE, ())
    return lazy_imports.read(function.__globals__, (one for one in names if one not in shadowing))


def contents_of(cells: dict[str, types.CellType], names: Iterable[str]) -> dict[str, Any]:
    """Of the cells that are filled. Of a class's namespace, only those names."""
    contents = {}
    for name, cell in cells.items():
        with contextlib.suppress(ValueError):
            contents[name] = cell.cell_contents
    if (namespace := contents.get(_CLASS_NAMESPACE)) is not None:
        contents[_CLASS_NAMESPACE] = {one: namespace[one] for one in names if one in namespace}
    return contents


def _filled_cell(name: str, contents: dict[str, Any], session: Session) -> object:
    if name == _CLASS_NAMESPACE and name in contents:
        return types.CellType(optional.table(contents[name], session))
    if name not in contents or not optional.may_go(contents[name], session):
        return types.CellType()
    return optional.or_else(types.CellType(contents[name]), types.CellType(), session)


def _outline_of_known(known: Evaluated) -> object:
    return tuple(_pairs(one) if type(one) is dict else one for one in (known.value, known.text))


def _outline_of_lazy(function: types.FunctionType) -> object:
    cells = _cells_of(function)
    contents = contents_of(cells, (*_native.notes_of(function.__code__).globals, *cells))
    namespace = contents.pop(_CLASS_NAMESPACE, {})
    return function.__code__, *map(_pairs, (_globals_of(function), namespace, contents))


def _pairs(table: dict[Any, Any]) -> tuple[Any, ...]:
    """A dict would count as an object that the value holds."""
    return tuple(table.items())


def _outline_of_function(function: types.FunctionType) -> object:
    if not versions.is_evaluator(function.__code__):
        return function
    known = _as_evaluated(function)
    return _outline_of_lazy(function) if known is None else _outline_of_known(known)


change_hash.stand_ins |= {
    Evaluated: _outline_of_known,
    Deferred: lambda deferred: _outline_of_lazy(deferred.function),
    types.FunctionType: _outline_of_function,
}
change_hash.values += Evaluated, Deferred
