"""What a value is being written for."""

import dataclasses
import pickle
from collections.abc import Container, Mapping
from typing import Any, Protocol

from ironpickle._reducing import dispatch


class Owner(Protocol):
    """One who takes part in the passes of `_messages/writer.py`."""

    def begin_pass(self, session: Any, obj: object) -> object:
        """Prepares a new `Session`, and returns what it must pickle."""

    def needs_another_pass(self, session: Any) -> bool:
        """Whether the finished pass has shown that the value must be written differently."""


class Host(Owner, Protocol):
    """A `Pickler` object of the user's or of an engine, with what it has customised."""

    @property
    def table(self) -> Mapping[type, Any] | None: ...

    # Whether it has persistent ids that may stand for a framework's storages, as `torch.save` does.
    has_persistent_ids: bool
    # Whether it is an engine's pickler, which may put independent tasks in one message.
    batches: bool
    # The names in `__main__` that every receiver has too.
    shared_main: Container[str]


class Connection(Owner, Protocol):
    """An `Encoder`. Each method returns a reduction if the other end has that definition."""

    def refer_to_class(self, cls: type) -> Any: ...
    def refer_to(self, definition: object, digest: int) -> Any: ...


@dataclasses.dataclass(slots=True)
class Destination:
    protocol: int = pickle.HIGHEST_PROTOCOL
    # Tensors go beside the message, as buffers.
    out_of_band: bool = False
    # Other programs read a file's tensors by name, so their bytes must be their values.
    file: Owner | None = None
    # The file is being tried as plain data, which holds no code.
    is_plain: bool = False
    host: Host | None = None
    connection: Connection | None = None
    # The message is only looked at, by `explain`. Nobody will load it.
    preview: Owner | None = None
    # Its `kept_plans`, for `route.cpp`. Only the destination of a plain `dumps` has them here.
    lasting_plans: dict[int, Any] | None = None

    def kept_plans(self) -> dict[int, Any]:
        """Of all destinations for which `plans.plan_for` gives the same."""
        kind = self.protocol, self.out_of_band, self.host is None
        return dispatch.lasting_plans.setdefault(kind, {})


USUAL = Destination(lasting_plans=Destination().kept_plans())
