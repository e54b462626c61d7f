"""What `install` has chosen for this process. It owns this, and loads only read it."""

import contextlib
import dataclasses


@dataclasses.dataclass
class Installation:
    # Undoes each patch. None while nothing is patched.
    undo: contextlib.ExitStack | None = None
    # Whether this process has called install or uninstall. If not, a worker follows its driver.
    has_chosen: bool = False
    zero_copy: bool = False


installation = Installation()
