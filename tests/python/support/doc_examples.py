"""The examples in the README and the docs."""

import json
import re
import sys

from processes import output_of

_RUN_CELLS = """
import json, os, sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(ipython_dir=os.getcwd())
for cell in json.load(sys.stdin):
    shell.run_cell(cell, store_history=True).raise_error()
    print("ran a cell")
"""


def blocks_in(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def write_sources(page, folder):
    """Writes each C++ block to the file that its first line names, and returns them by name."""
    sources = {re.match(r"// (\S+)", block)[1]: block for block in blocks_in(page, "cpp")}
    for name, source in sources.items():
        (folder / name).write_text(source)
    return sources


def run_cells(page, interpreter=sys.executable, **options):
    output_of_cells(blocks_in(page, "python"), interpreter, **options)


def output_of_cells(cells, interpreter=sys.executable, **options):
    """Runs them in a fresh process, as a notebook would."""
    ran = output_of([interpreter, "-c", _RUN_CELLS], json.dumps(cells).encode(), **options)
    assert ran.count(b"ran a cell") == len(cells)
    return ran
