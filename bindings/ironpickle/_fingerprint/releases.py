"""What stands for the code of an installed distribution: its version, and those of all it needs."""

import functools
import re
from hashlib import sha256
from typing import TYPE_CHECKING

from ironpickle._base.distributions import Distribution, normalized

if TYPE_CHECKING:
    from importlib import metadata

# In a RECORD: what an installer writes, which names the environment or the time.
_OF_THE_INSTALL = re.compile(r"^\.\./|\.dist-info/|\.pyc,")
_REQUIRED = re.compile(r"[\w.-]+(?!.*;.*\bextra\b)")


@functools.cache
def of(distribution: Distribution) -> tuple[object, ...]:
    """It is kept, as are the modules that the process has imported from it."""
    from importlib import metadata  # It takes long to import.

    first = normalized(distribution.name)
    found: dict[str, metadata.Distribution] = {
        first: metadata.Distribution.at(distribution.metadata)
    }
    # What we need ourselves, such as a parser, is no part of any value.
    waiting = [] if first == "ironpickle" else [first]
    for name in waiting:
        for match in filter(None, map(_REQUIRED.match, found[name].requires or ())):
            other = normalized(match[0])
            if other not in found and (one := next(iter(metadata.distributions(name=other)), None)):
                found[other] = one
                waiting.append(other)
    return first, *((name, one.version, _build_of(one)) for name, one in sorted(found.items()))


def _build_of(distribution: "metadata.Distribution") -> bytes | None:
    """What pip installs from a folder or a repository keeps its version through any edit. So the
    hashes of its files count too."""
    if distribution.read_text("direct_url.json") is None:
        return None
    lines = (distribution.read_text("RECORD") or "").splitlines()
    own = sorted(line for line in lines if not _OF_THE_INSTALL.search(line))
    return sha256("\n".join(own).encode()).digest()
