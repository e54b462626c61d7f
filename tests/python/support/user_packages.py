"""A user's own package, as text, and the code that writes it in a sender's folder."""

import textwrap

SHOP = {
    "shop/__init__.py": "from .model import Model\nfrom . import prices",
    "shop/model.py": """
        from .prices import RATE

        class Model:
            def __init__(self, count):
                self.count = count

            def cost(self):
                from .rules.discounts import off
                return self.count * RATE - off()
        """,
    "shop/prices.py": "RATE = 10",
    "shop/rules/__init__.py": "",
    "shop/rules/discounts.py": """
        import importlib.resources
        import json

        def off():
            return json.loads((importlib.resources.files("shop") / "data/off.json").read_text())
        """,
    "shop/data/off.json": "3",
    "shop/.env": "TOKEN=hunter2",
    "shop/data/.hidden.json": '"hunter2"',
    "shop/notes.txt": "hunter2",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


# For a sender's script.
CARRY = 'import shop; ip.carry(shop, data=["data/*.json"])'
EDIT = """
import importlib, pathlib

def edit(path, old, new, *modules):
    file = pathlib.Path(path)
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    for module in modules:
        importlib.reload(module)
"""
