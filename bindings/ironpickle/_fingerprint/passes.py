"""The `Session` whose reducers describe objects for a fingerprint. It pickles nothing."""

import io
from collections.abc import Sequence
from typing import Any

from ironpickle._base import stock
from ironpickle._fingerprint.modules import Modules
from ironpickle._fingerprint.outline import Outline, Tokens
from ironpickle._reducing.output import Output
from ironpickle._reducing.session import Session


class Pass(Session):
    is_for_digest = True
    objects: Sequence[object] = ()

    def __init__(self, earlier: "Pass | None") -> None:
        super().__init__(io.BytesIO())
        self.earlier, self.file = earlier, Output()
        self.begin()
        self.modules, self.tokens = Modules(), Tokens()
        # The names that a framework has counted out, each with what stands for it.
        self.counted: dict[str, Outline] = {}
        # A result may depend on the target of a weak reference, so each counts as alive.
        self.lessons.has_fresh_targets = True

    @property  # type: ignore[misc]
    def memo(self) -> Any:
        """What a pickler would have written, which reviews ask for."""
        return {id(obj): (number, obj) for number, obj in enumerate(self.objects)}

    def goes_by_reference(self, definition: Any) -> bool:
        return self.is_imported(definition.__module__) and stock.goes_by_reference(definition)

    def is_imported(self, module: str) -> bool:
        return self.modules.library_of(module) is not None
