"""What counts of one object."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Outline(NamedTuple):
    """Two objects are alike if their labels are equal and their parts are alike.

    A part is any value. It may be an outline too, for something that no Python object stands for.
    """

    label: bytes
    parts: Sequence[object] = ()
    # Whether `[x, x]` differs from `[x, copy(x)]`, as it does for whatever can be changed.
    has_identity: bool = True
    is_ordered: bool = True
    # True if it is made of internals, in which sharing means nothing, down to any depth. False if
    # its parts are the user's again. None leaves that as it is for the object itself.
    hides_sharing: bool | None = None
    # Whether a reducer that is not ours has given the parts. It may go on making new ones for ever.
    is_reduced: bool = False
    # The object that it shows a part of, for the path in an error.
    subject: object = None


def value(label: bytes, *parts: object) -> Outline:
    return Outline(label, parts, False)


def unordered(members: Iterable[object]) -> Outline:
    return Outline(b"members", list(members), False, False)


class Tokens(dict[object, Outline]):
    """Stand-ins for addresses and serial numbers. All that counts of one is where else it is."""

    def __missing__(self, key: object) -> Outline:
        return self.setdefault(key, Outline(b"token"))
