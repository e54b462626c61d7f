"""Small distributions, laid out as pip would install them."""

import os
import textwrap

THING = "class Thing:\n    pass\n"


class Site:
    def __init__(self, folder, name="site-packages"):
        self.path = folder / name
        self.path.mkdir(parents=True)

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(textwrap.dedent(text))
        return self

    def install(self, name, version, *modules, files=None):
        """Each of the modules is a package with a class `Thing`."""
        files = {f"{one.replace('.', '/')}/__init__.py": THING for one in modules} | (files or {})
        info = f"{name.replace('-', '_')}-{version}.dist-info"
        files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        return self.write(files | {f"{info}/RECORD": "".join(f"{one},,\n" for one in files)})


def seeing(*sites):
    """The environment of a process that has them."""
    paths = [*(str(site.path) for site in sites), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
