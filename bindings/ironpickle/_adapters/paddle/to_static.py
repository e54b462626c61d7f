"""What `paddle.jit.to_static` makes. The receiver compiles the function again, with its options."""

import copyreg
import functools
import weakref
from typing import Any

import paddle
from paddle.jit.dy2static.program_translator import ProgramCache, ProgramTranslator, StaticFunction
from paddle.jit.sot.opcode_translator.executor.executor_cache import OpcodeExecutorCache

from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._reducing.session import Session

_CACHES = {
    "_program_cache": ProgramCache,
    "_program_trans": ProgramTranslator,
    "_descriptor_cache": weakref.WeakKeyDictionary,
}


def reduce_static_function(function: StaticFunction, session: Session) -> Any:
    state = {name: value for name, value in vars(function).items() if name not in _CACHES}
    # Paddle's own reference is weak, and a method that travels alone needs its layer.
    state["_ironpickle_layer"] = function._class_instance and function._class_instance()
    blank = copyreg.__newobj__, (type(function),)  # type: ignore[attr-defined]
    return then(blank, "paddle.static_function", state)


@rebuilder("paddle.static_function")
def _set_state(function: StaticFunction, state: dict[str, Any]) -> None:
    vars(function).update(state, **{name: make() for name, make in _CACHES.items()})
    tell_copies_apart()


@functools.cache
def tell_copies_apart() -> None:
    """Makes Paddle's bytecode translator check that a cached translation has the same globals.

    It caches by code, but keeps part of each translation in the globals that it first saw. Two
    copies of a function that has arrived twice have the same code, and globals of their own.
    """
    cache = OpcodeExecutorCache()
    translate = cache.translate

    def translate_for_these_globals(frame: Any, **options: Any) -> Any:
        code, guard, *rest = translate(frame, **options)
        own = frame.f_globals

        def stricter(frame: Any) -> Any:
            return frame.f_globals is own and guard(frame)

        return code, guard and functools.wraps(guard)(stricter), *rest

    cache.translate = translate_for_these_globals
    cache.clear()


def reduce_build_strategy(strategy: paddle.static.BuildStrategy, session: Session) -> Any:
    default = paddle.static.BuildStrategy()
    names = [name for name, one in vars(type(default)).items() if isinstance(one, property)]
    changed = [name for name in names if getattr(strategy, name) != getattr(default, name)]
    return made("paddle.build_strategy", {name: getattr(strategy, name) for name in changed})


@rebuilder("paddle.build_strategy")
def _rebuild_build_strategy(options: dict[str, Any]) -> paddle.static.BuildStrategy:
    strategy = paddle.static.BuildStrategy()
    for name, value in options.items():
        setattr(strategy, name, value)
    return strategy
