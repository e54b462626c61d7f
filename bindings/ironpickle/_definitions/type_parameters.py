"""Type variables and `type` aliases that go by value.

The syntax of Python 3.12 gives them evaluators, which may lead back to them, as in
`class Node[T: Node]` or `type Tree = list[Tree]`. They cannot be changed once they are made. So the
receiver makes each with evaluators that only forward, and is told afterwards where to.
"""

import functools
import importlib
import types
import typing
from typing import Any

from ironpickle._base import stock, versions
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._definitions import evaluators, identities, optional, source_table
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

# typing_extensions gives a variable more attributes than this Python's constructors take.
_OPTIONS = "bound", "covariant", "contravariant", *["infer_variance"] * bool(versions.TYPE_ALIAS)


@reducer(typing.TypeVar, typing.ParamSpec, typing.TypeVarTuple)
def _reduce_parameter(parameter: Any, session: Session) -> Any:
    kind, name = type(parameter), stock.copied(parameter.__name__)
    if identities.goes_by_reference(parameter, session):
        return NotImplemented if kind is not typing.TypeVar else stock.reducers[kind](parameter)
    if _is_from_syntax(parameter):
        parts = [part for part in ("bound", "constraints", "default") if _has(parameter, part)]
        _note_syntax(f"the type parameter {name}", 13 if "default" in parts else 12, session)
        blank = made("type_parameter", stock.id_of(parameter), kind, name, parts)
        return then(blank, "evaluators", _sources_of(parameter, parts, session))

    options = {key: getattr(parameter, f"__{key}__", None) for key in _OPTIONS}
    options = {key: one for key, one in options.items() if one is not None and one is not False}
    if _has(parameter, "default"):
        options["default"] = parameter.__default__
    is_simple = kind is typing.TypeVar and options.keys().isdisjoint(("default", "infer_variance"))
    # cloudpickle may give only its name, which will not do for a digest. Its copy lacks the module.
    if is_simple and not session.is_for_digest:
        return stock.reducers[kind](parameter)
    constraints = getattr(parameter, "__constraints__", ())
    module = None if is_simple else stock.copied(parameter.__module__)
    return made("type_variable", stock.id_of(parameter), kind, name, module, constraints, options)


@reducer(typing.ParamSpecArgs, typing.ParamSpecKwargs)
def _reduce_arguments(arguments: Any, session: Session) -> Any:
    return type(arguments), (arguments.__origin__,)


def _note_syntax(thing: str, minor: int, session: Session) -> None:
    """So that an older Python refuses the message before any of it runs."""
    row = source_table.row_for_syntax(thing, (3, minor))
    session.manifest.sources[row.key] = row


def _is_from_syntax(parameter: Any) -> bool:
    """A constructor records its caller's module."""
    is_inferred = getattr(parameter, "__infer_variance__", True)
    return (
        bool(versions.TYPE_ALIAS)
        and parameter.__module__ == "typing"
        and (is_inferred or type(parameter) is typing.TypeVarTuple)
    )


def _has(parameter: Any, part: str) -> bool:
    if part == "default":  # Before 3.13, typing_extensions gives the variable itself this method.
        return bool(hasattr(parameter, "has_default") and parameter.has_default())
    if versions.HAS_LAZY_ANNOTATIONS:
        return versions.evaluator_of(parameter, part) is not None
    try:
        found = getattr(parameter, f"__{part}__", None)
    except Exception:
        return True
    return found is not None and (part == "bound" or found != ())


def _sources_of(owner: Any, parts: list[str], session: Session) -> dict[str, object]:
    sources: dict[str, object] = {}
    for part in parts:
        evaluator = versions.evaluator_of(owner, part)
        evaluator = getattr(evaluator, "source", evaluator)
        read = functools.partial(getattr, owner, f"__{part}__")
        known = evaluators.evaluated(evaluator, read, False)
        if type(evaluator) is types.FunctionType and not (
            known and optional.may_go(known.value, session)
        ):
            sources[part] = evaluators.or_text(evaluators.Deferred(evaluator), False)
        else:
            sources[part] = known.as_written(session) if known else evaluator
    return sources


@rebuilder("type_variable")
def _rebuild_variable(
    its_id: str, kind: Any, name: str, module: str, constraints: Any, options: dict[str, Any]
) -> Any:
    try:
        variable = kind(name, *constraints, **options)
    except TypeError:  # Each version of Python has added options.
        try:
            backport = getattr(importlib.import_module("typing_extensions"), kind.__name__)
        except ImportError as error:
            raise versions.too_old(f"the type variable {name}, with {sorted(options)}") from error
        variable = backport(name, *constraints, **options)
    variable.__module__ = module
    return stock.track(its_id, variable)


@rebuilder("type_parameter")
def _rebuild_parameter(its_id: str, kind: type, name: str, parts: list[str]) -> Any:
    versions.require((3, 13) if "default" in parts else (3, 12), f"the type parameter {name}")
    forwarders = {part: _forwarder(name, name, None) for part in parts}
    return stock.track(its_id, versions.new_type_parameter(kind, name, forwarders))


@reducer(*versions.TYPE_ALIAS)
def _reduce_alias(alias: Any, session: Session) -> Any:
    if identities.goes_by_reference(alias, session):
        return NotImplemented
    # A function may make a new one in each call, which must not be kept.
    its_id = identities.id_of(alias) if identities.is_named(alias) else identities.given_to(alias)
    names = alias.__name__, getattr(alias, "__qualname__", alias.__name__), alias.__module__
    _note_syntax(f"the type alias {alias.__name__}", 12, session)
    blank = made("alias", its_id, *map(stock.copied, names), alias.__type_params__)
    return then(blank, "evaluators", _sources_of(alias, ["value"], session))


@rebuilder("alias")
def _rebuild_alias(
    its_id: str | None, name: str, qualname: str, module: str, parameters: tuple[Any, ...]
) -> Any:
    versions.require((3, 12), f"the type alias {name}")
    alias = versions.new_alias(name, parameters, _forwarder(name, qualname, module))
    return identities.known_or(alias, its_id)


def _forwarder(name: str, qualname: str, module: Any) -> Any:
    def forward(format: int = versions.VALUE, /) -> Any:
        return versions.evaluate(vars(forward)["source"], format)

    forward.__code__ = forward.__code__.replace(co_qualname=qualname)
    forward.__name__, forward.__qualname__, forward.__module__ = name, qualname, module
    vars(forward)["source"] = None
    return forward


@rebuilder("evaluators")
def _set_sources(owner: Any, sources: dict[str, Any]) -> None:
    """One that this process has defined keeps its own."""
    for part, source in sources.items():
        if hasattr(forwarder := versions.evaluator_of(owner, part), "source"):
            forwarder.source = source
