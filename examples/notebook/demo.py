"""Runs model.ipynb in a Jupyter kernel, deletes all that it had, and runs its model in a worker."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat
from traitlets.config import Config

HERE = Path(__file__).resolve().parent


def run_notebook() -> bytes:
    """The plugin's source and library are only in a folder that is gone when this returns."""
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(HERE.parent / "layers", Path(home, "layers"))
        folder = Path(home, "notebook")
        folder.mkdir()
        config = Config(KernelManager={"transport": "ipc", "ip": f"{home}/kernel"})
        notebook = nbformat.read(HERE / "model.ipynb", 4)
        client = nbclient.NotebookClient(notebook, config=config, timeout=300)
        client.execute(cwd=folder, env=os.environ | {"XDG_CACHE_HOME": f"{home}/cache"})
        return (folder / "model.pkl").read_bytes()


def run_worker(message: bytes) -> int:
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-I", "-c", (HERE / "worker.py").read_text()]
        environment = os.environ | {"XDG_CACHE_HOME": f"{home}/cache"}
        return subprocess.run(command, input=message, cwd=home, env=environment).returncode


if __name__ == "__main__":
    print("Running the notebook in a Jupyter kernel.", flush=True)
    message = run_notebook()
    print("The kernel has ended, and its plugin is deleted. Starting a worker.", flush=True)
    sys.exit(run_worker(message))
