"""The random generators of Python and NumPy, as plain data.

NumPy takes a position in a generator's table on trust, and reads there. So each is checked here.
"""

import importlib
import itertools
from typing import Any

import numpy

# For each: where its state has such a position, and the highest that it may be.
BIT_GENERATORS: dict[str, tuple[tuple[str, ...], int] | None] = {
    "MT19937": (("state", "pos"), 624),
    "Philox": (("buffer_pos",), 4),
    "PCG64": None,
    "PCG64DXSM": None,
    "SFC64": None,
}
# Mixing seeds takes a time that grows as the square of their size, and that of the pool.
_MOST_SEED_BITS, _LARGEST_POOL = 1 << 14, 64

Items = tuple[Any, ...]


def split_pythons(generator: Any) -> Items | None:
    version, words, gauss = generator.getstate()
    return (list(words), version, gauss) if vars(generator).keys() == {"gauss_next"} else None


def join_pythons(words: list[int], version: int, gauss: float | None) -> Any:
    generator = importlib.import_module("random").Random(0)
    generator.setstate((version, tuple(words), gauss))
    return generator


def split_seeds(seeds: Any) -> Items | None:
    return (seeds.state,) if _is_modest(seeds.state) else None


def join_seeds(state: dict[str, Any]) -> Any:
    if not _is_modest(state):
        raise ValueError("a seed sequence is too large")
    return numpy.random.SeedSequence(**state)


def _is_modest(state: dict[str, Any]) -> bool:
    entropy = state["entropy"]
    seeds = entropy if type(entropy) in (list, tuple, numpy.ndarray) else [entropy]
    numbers = list(itertools.islice(itertools.chain(seeds, state["spawn_key"]), _MOST_SEED_BITS))
    return (
        all(isinstance(one, int | numpy.integer) for one in numbers)
        and sum(max(int(one).bit_length(), 32) for one in numbers) <= _MOST_SEED_BITS
        and state["pool_size"] <= _LARGEST_POOL
    )


def split_bits(bits: Any) -> Items:
    """The seed sequence is what `spawn` draws on."""
    return _with_lists(bits.state), bits.seed_seq


def _with_lists(state: Any) -> Any:
    """Or the arrays would be listed among the file's tensors."""
    if isinstance(state, dict):
        return {key: _with_lists(one) for key, one in state.items()}
    return state.tolist() if isinstance(state, numpy.ndarray) else state


def join_bits(state: dict[str, Any], seeds: Any) -> Any:
    name = state["bit_generator"]
    if limit := BIT_GENERATORS[name]:
        position: Any = state
        for key in limit[0]:
            position = position[key]
        if type(position) is not int or not 0 <= position <= limit[1]:
            raise ValueError(f"a {name} is at the position {position!r}")
    if seeds is not None and type(seeds) is not numpy.random.SeedSequence:
        raise TypeError(f"a {name} cannot be seeded by a {type(seeds).__name__}")
    bits = getattr(numpy.random, name)(0 if seeds is None else seeds)
    if seeds is None:
        bits._legacy_seeding(0)  # Only this leaves a generator with no seed sequence.
    bits.state = state
    return bits


def split_new(generator: Any) -> Items:
    return (generator.bit_generator,)


def join_new(bits: Any) -> Any:
    return numpy.random.Generator(_as_bits(bits))


def split_old(generator: Any) -> Items:
    state = generator.get_state(legacy=False)
    return generator._bit_generator, state["has_gauss"], state["gauss"]


def join_old(bits: Any, has_gauss: int, gauss: float) -> Any:
    generator: Any = numpy.random.RandomState(_as_bits(bits))
    generator.set_state(bits.state | {"has_gauss": has_gauss, "gauss": gauss})
    return generator


def _as_bits(bits: Any) -> Any:
    if not isinstance(bits, numpy.random.BitGenerator):
        raise TypeError(f"a generator cannot draw on a {type(bits).__name__}")
    return bits
