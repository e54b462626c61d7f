"""Finds the notebook that this process runs, without importing IPython."""

import sys
from typing import Any


def running_shell() -> Any:
    """IPython's shell, or None."""
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
