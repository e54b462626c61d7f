"""Libraries that register operators with a framework, which code then calls by name.

Nothing in `torch.ops.mine.twice(x)` refers to the library. So a library travels if code has the
word that leads to its operators: torch's namespace, or the name of Paddle's operator.

An adapter's module `operators` has these functions:

- `defined_in(contents)`: what a loaded library defines. Each name begins with its word, up to "::".
- `is_defined(name)`, and `register(path)`, which follows the opening of a library.
- `expect(word, libraries)`: makes those operators available on the receiver.
- `additions_to(word)`: values that load as what Python code has added to them, such as gradients.
"""

import contextlib
import functools
import sys
from collections.abc import Container, Iterator
from pathlib import Path

from ironpickle import _native
from ironpickle._base import adapters, internals
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import rebuilder
from ironpickle._carried import choices, extensions, libraries
from ironpickle._carried.extensions import Extension
from ironpickle._carried.libraries import Library

_FRAMEWORKS = "paddle", "torch"

# By framework and word, what messages have brought. torch's are opened only when they are used.
_expected: dict[tuple[str, str], list[Library]] = {}


def may_exist() -> bool:
    return bool(_expected or _loaded(_native.library_loads()))


def defined_in_python(words: Container[str]) -> list[object]:
    """torch's custom operators in these namespaces that must travel."""
    found: list[object] = []
    if "torch" in sys.modules:
        with contextlib.suppress(*internals.SYMPTOMS, internals.UnknownVersionError):
            found = adapters.load("torch").custom_ops.among(words)
    return found


def by_word(search: choices.Search) -> dict[tuple[str, str], list[Library | Extension]]:
    """By framework and word, the libraries that would travel. Nearly always there are none."""
    found: dict[tuple[str, str], list[Library | Extension]] = {}
    for path, module in _loaded(_native.library_loads()):
        for parcel in _parcel_of(path, module, search):
            library = parcel.library if isinstance(parcel, Extension) else parcel
            for word in library.words:
                found.setdefault((str(library.framework), word), []).append(parcel)
    for key, each in _expected.items():
        found.setdefault(key, [*each])
    return found


@functools.lru_cache(1)
def _loaded(_: int) -> list[tuple[Path, str | None]]:
    """The user's own that link a framework. One that is a listed module has its name."""
    paths = [path for one in _FRAMEWORKS if one in sys.modules for path in libraries.linking(one)]
    paths = [path for path in paths if libraries.is_users(path.resolve())]
    listed = list(sys.modules.items()) if paths else []
    names = {Path(str(one.__file__)): name for name, one in listed if extensions.is_compiled(one)}
    return [(path, names.get(path)) for path in paths]


def _parcel_of(
    path: Path, module: str | None, search: choices.Search
) -> Iterator[Library | Extension]:
    """A module that a worker could import stays behind, and so does a file that is gone."""
    with contextlib.suppress(SaveError):
        if module is None:
            yield libraries.at(path)
        else:
            yield from (one for one in search.modules_for(module) if isinstance(one, Extension))


@rebuilder("operators")
def _expect(framework: str, word: str, *digests: str) -> None:
    """A worker that has built or loaded such operators by itself keeps its own."""
    wanted = [libraries.by_digest[digest] for digest in digests]
    copies = [one for one in libraries.by_digest.values() if one.is_copy and one not in wanted]
    for library in wanted:
        if library.path is None:
            library.borrow()
            claims = {one for one in library.operators if not one.endswith("::")}
            if any(one.framework == framework and claims & {*one.operators} for one in copies):
                raise library.other_build()
    _expected[framework, word] = wanted
    adapters.load(framework).operators.expect(word, wanted)
