"""A description is made of pieces of one line each, so an error tells which is at fault."""

import re
from dataclasses import dataclass

DETAIL = "::ironpickle::detail::"


@dataclass
class Piece:
    text: str
    # What takes its place if it does not compile. None if the description cannot do without it.
    otherwise: str | None = None
    # What a user would then miss.
    loss: str = ""
    is_call: bool = False


def literal(text: str) -> str:
    """Source text, for an error message."""
    shortened = text if len(text) <= 120 else f"{text[:117]}..."
    return '"' + re.sub(r'["\\?]', r"\\\g<0>", shortened) + '"'


def boolean(value: object) -> str:
    return "true" if value else "false"
