"""`%load_ext ironpickle` and the `%%cpp` cell magic."""

import shlex
from typing import Any

from ironpickle._base.errors import Error
from ironpickle._compiled.compiler import compile_plugin
from ironpickle._objects.classes import classes_in

_SHARE = "--share="


class _CellError(Error):
    """IPython shows only the compiler's messages, and no traceback through our code."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def load_ipython_extension(shell: Any) -> None:
    def cpp(line: str, cell: str) -> None:
        """Compiles the cell as a plugin, and puts its classes and functions in the notebook.

        %%cpp [--share=LIBRARY]... [compiler flags]
        """
        words = shlex.split(line)
        share = [word.removeprefix(_SHARE) for word in words if word.startswith(_SHARE)]
        flags = [word for word in words if not word.startswith(_SHARE)]
        try:
            # The magic is the cell's first line, so the compiler's numbers are the notebook's.
            plugin = compile_plugin("\n" + cell, flags=flags, share=share)
        except Error as error:
            raise _CellError(str(error).replace("source.cpp", "cell")) from None
        shell.push(classes_in(plugin))

    shell.register_magic_function(cpp, "cell")
