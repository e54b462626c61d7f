"""The annotations of functions and classes, and the forward references in them.

From Python 3.14 on, an owner has an evaluator, `__annotate__`, and a cache of its result. Setting
either clears the other. So only an evaluator travels, which answers with the sender's cache, and a
definition has one pickle whether or not anybody has read its annotations.
"""

import functools
import types
import typing
from typing import Any

from ironpickle import _native
from ironpickle._base import stock, versions
from ironpickle._base.rebuilders import made, make, rebuilder, then
from ironpickle._definitions import evaluators, lazy_imports, optional
from ironpickle._definitions.bytecode import globals_of
from ironpickle._definitions.evaluators import Evaluated
from ironpickle._reducing import change_hash, steps
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

# Where a class keeps the two.
EVALUATOR, CACHE = "__annotate_func__", "__annotations_cache__"


def _evaluated(owner: Any) -> Evaluated | None:
    """It goes around a metaclass, which may have annotations of its own."""
    kind = type if isinstance(owner, type) else types.FunctionType
    read = functools.partial(vars(kind)["__annotations__"].__get__, owner)
    return evaluators.evaluated(_evaluator_of(owner), read, True)


def _evaluator_of(owner: Any) -> Any:
    if not isinstance(owner, type):
        return owner.__annotate__
    return vars(owner).get("__annotate__") or vars(owner).get(EVALUATOR)


def slots_of(function: Any, session: Session) -> dict[str, Any]:
    """The attributes that give the function's copy its annotations and its type parameters."""
    parameters = getattr(function, "__type_params__", ())
    slots = {"__type_params__": parameters} if parameters and versions.TYPE_ALIAS else {}
    if not versions.HAS_LAZY_ANNOTATIONS or (annotate := function.__annotate__) is None:
        own = function.__annotations__
        return slots | {"__annotations__": own} if own else slots
    known = _evaluated(function)
    if known is None or not optional.may_go(known.value, session):
        return slots | {"__annotate__": evaluators.or_text(annotate, True)}
    return slots | {"__annotate__": known.as_written(session)}


def normalize(cls: type, own: dict[str, Any]) -> None:
    """Leaves at most one entry for the annotations, among the class's own attributes."""
    if not versions.HAS_LAZY_ANNOTATIONS:
        return
    annotate, cache = own.pop(EVALUATOR, None), own.pop(CACHE, None)
    annotate = own.pop("__annotate__", annotate)
    if "__annotations__" in own:
        return
    if annotate is not None:
        own[EVALUATOR] = _evaluated(cls) or annotate
    elif cache:
        own[CACHE] = cache


def as_written(cls: Any, attributes: dict[str, Any], session: Session) -> dict[str, Any]:
    """The attributes, in a form that loads even if what the annotations name does not."""
    if (known := attributes.get(EVALUATOR)) is None:
        return attributes
    if type(known) is not Evaluated or not optional.may_go(known.value, session):
        return attributes | {EVALUATOR: evaluators.or_text(_evaluator_of(cls), True)}
    return attributes | {EVALUATOR: known.as_written(session)}


def give(cls: type, name: str, value: Any) -> None:
    """Sets one of the two."""
    if name == CACHE:
        cls.__annotations__ = value
        return
    if "__annotations__" in vars(cls):  # It would hide the evaluator.
        delattr(cls, "__annotations__")
    vars(type)["__annotate__"].__set__(cls, value)


def names_of(cls: type) -> list[str]:
    """Those that the class itself annotates, even with something undefined."""
    if (library := versions.annotationlib) is None:
        return list(cls.__annotations__)
    return list(library.get_annotations(cls, format=library.Format.FORWARDREF))


def _named_by(reference: Any) -> tuple[dict[str, Any], dict[str, types.CellType]]:
    """The globals and the cells that its text reads. It holds all of both."""
    try:
        names = globals_of(reference.__forward_code__)
    except SyntaxError:
        names = ()
    held = reference.__cell__ or {}
    if type(held) is types.CellType:
        held = {reference.__forward_arg__: held}
    cells = {name: held[name] for name in names if name in held}
    owner = reference.__owner__
    local = {*cells, *(vars(owner) if isinstance(owner, type) else ())}
    unbound = (name for name in names if name not in local)
    return lazy_imports.read(reference.__globals__ or {}, unbound), cells


def _options_of(reference: Any) -> dict[str, Any]:
    return {
        "module": stock.copied(reference.__forward_module__),
        "owner": getattr(reference, "__owner__", None),
        "is_argument": reference.__forward_is_argument__,
        "is_class": reference.__forward_is_class__,
    }


@reducer(*versions.FORWARD_REFERENCE)
def _reduce_reference(reference: Any, session: Session) -> Any:
    """Its hash depends on which globals and cells it has. So it gets those before their contents,
    which may lead to a union that holds it."""
    read, cells = _named_by(reference)
    fields: dict[str, Any] = {}
    filling: list[object] = []
    if reference.__globals__ is not None:
        scope, added = evaluators.scope_for(reference.__globals__, read, session)
        fields["__globals__"] = scope
        filling += [Step(dict.update, scope, added)] if added else []
    if cells:
        blanks = {
            stock.copied(name): _native.cell_for(session.stand_ins, one)
            for name, one in cells.items()
        }
        is_one = type(reference.__cell__) is types.CellType
        fields["__cell__"] = next(iter(blanks.values())) if is_one else blanks
        filling += [
            optional.or_else(Step(setattr, blanks[name], "cell_contents", value), None, session)
            for name, value in evaluators.contents_of(cells, ()).items()
            if optional.may_go(value, session)
        ]
    if reference.__extra_names__:
        fields["__extra_names__"] = reference.__extra_names__
    blank = made("reference", stock.copied(reference.__forward_arg__), _options_of(reference))
    setting = [Step(make, "reference.scope", reference, fields)] if fields else []
    return steps.followed_by(reference, blank, setting + filling)


@reducer(*versions.EARLY_FORWARD_REFERENCE)
def _reduce_early_reference(reference: Any, session: Session) -> Any:
    """Before 3.14 it has its text compiled, and may have the value that it was last given."""
    blank = made("reference", stock.copied(reference.__forward_arg__), _options_of(reference))
    if not reference.__forward_evaluated__:
        return blank
    fields = {"__forward_evaluated__": True, "__forward_value__": reference.__forward_value__}
    return then(blank, "reference.scope", fields)


@rebuilder("reference")
def _rebuild_reference(text: str, options: dict[str, Any]) -> object:
    if not versions.HAS_LAZY_ANNOTATIONS:
        del options["owner"]
    return typing.ForwardRef(text, **options)


@rebuilder("reference.scope")
def _fill_reference(reference: object, fields: dict[str, Any]) -> None:
    """One from another version of Python is left with its text, like an annotation in quotes."""
    for name in fields.keys() & vars(type(reference)).keys():
        setattr(reference, name, fields[name])


def _outline_of_reference(reference: Any) -> object:
    read, cells = _named_by(reference)
    tables = _options_of(reference), read, evaluators.contents_of(cells, ())
    extra = reference.__extra_names__ or {}
    return reference.__forward_arg__, *(tuple(one.items()) for one in (*tables, extra))


_native.upcalls.cache_annotations = _evaluated
change_hash.stand_ins |= dict.fromkeys(versions.FORWARD_REFERENCE, _outline_of_reference)
