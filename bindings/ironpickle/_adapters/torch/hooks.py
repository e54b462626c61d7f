"""Hooks are keyed by a counter of the process. A new one must not replace one that has arrived."""

from typing import Any

from torch.utils.hooks import RemovableHandle


def next_id(attributes: dict[str, Any]) -> int:
    """The first id above those of the hooks among an object's attributes."""
    tables = [one for name, one in attributes.items() if "_hooks" in name and isinstance(one, dict)]
    return max([key + 1 for table in tables for key in table if isinstance(key, int)], default=0)


def reserve(below: int) -> None:
    if RemovableHandle.next_id < below:
        RemovableHandle.next_id = below
