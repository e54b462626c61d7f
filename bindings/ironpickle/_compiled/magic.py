"""`%load_ext ironpickle`, and the magics `%%cpp` and `%cpp_reload`."""

import builtins
import shlex
import sys
from typing import Any

from ironpickle._base.errors import Error
from ironpickle._base.stored_names import public
from ironpickle._objects.classes import is_found

_SHARE, _BUILD = "--share=", "--build="


class _CellError(Error):
    """IPython shows only the message, and no traceback through our code."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@public
def load_ipython_extension(shell: Any) -> None:
    # The parser takes long to import, and a worker never needs it.
    from ironpickle._compiled.cells import moving, output
    from ironpickle._compiled.cells.notebook import Notebook

    # After %reload_ext, the earlier cells are still there.
    notebook = shell.meta.setdefault("ironpickle", Notebook())

    def cpp(line: str, cell: str) -> None:
        """Compiles the cell as a plugin, and puts its classes and functions in the notebook.

        %%cpp [--share=LIBRARY]... [--build=FLAGS]... [compiler flags]
        """
        words = shlex.split(line)
        share = [word.removeprefix(_SHARE) for word in words if word.startswith(_SHARE)]
        builds = (word.removeprefix(_BUILD) for word in words if word.startswith(_BUILD))
        variants = [tuple(one.split()) for one in builds if one.strip()]
        flags = [word for word in words if not word.startswith((_SHARE, _BUILD))]
        before = dict(notebook.current)
        try:
            # The magic is the cell's first line, so the compiler's numbers are the notebook's.
            compiled = notebook.run("\n" + cell, _label_of_cell(shell), flags, share, variants)
        except Error as error:
            raise _CellError(str(error)) from None
        pushed = _to_push(compiled.exports(), shell.user_ns)
        for name in sorted(pushed.keys() & vars(builtins).keys() - shell.user_ns.keys()):
            print(f"{name} now hides Python's own. `del {name}` brings that back.")
        shell.push(pushed)
        for name, earlier in before.items():
            if compiled.overloads(name) and earlier.overloads(name) - compiled.overloads(name):
                print(f"{name} replaces that of {earlier.label}. Overloads belong in one cell.")
        if compiled.build.warnings:
            print(compiled.build.warnings, file=sys.stderr)
        has_replaced = any(before.get(name, compiled) is not compiled for name in compiled.defined)
        if has_replaced or moving.replaces_received(notebook, compiled):
            print(moving.notice(notebook, shell, compiled), end="")

    def cpp_reload(line: str) -> None:
        """Moves the objects in the notebook's variables to the latest classes of the C++ cells.

        %cpp_reload [VARIABLE]...
        """
        try:
            print(moving.move(notebook, shell, line.replace(",", " ").split()))
        except Error as error:
            raise _CellError(f"{error}\nNothing has moved.") from error

    shell.register_magic_function(cpp, "cell")
    shell.register_magic_function(cpp_reload, "line")
    if "ironpickle_output" not in shell.meta:
        shell.meta["ironpickle_output"] = True
        output.show_under_cells(shell)


def _to_push(exports: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
    """A cell with declarations has said what it offers. Its helpers take no name of Python's."""
    found = {name for name, value in exports.items() if is_found(value)}
    if len(found) == len(exports):
        return exports
    known = vars(builtins) | variables
    taken = {name for name in found if name in known and not is_found(known[name])}
    return {name: value for name, value in exports.items() if name not in taken}


def _label_of_cell(shell: Any) -> str:
    """Some versions of IPython have counted the running cell already, and some have not."""
    result = shell.displayhook.exec_result
    return f"In[{(result and result.execution_count) or shell.execution_count}]"
