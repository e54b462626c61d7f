"""Runs cells in a real Jupyter kernel."""

import nbclient
import nbformat
from traitlets.config import Config


def output_of_notebook(cells, folder, stream="stdout"):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"})
    nbclient.NotebookClient(notebook, config=config, timeout=400).execute(cwd=folder)
    return "".join(one.text for one in notebook.cells[-1].outputs if one.name == stream)
