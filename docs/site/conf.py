"""Sphinx's settings for `make docs`.

The source folder is the repository's root, so a page's relative links mean on the site what they
mean in a repository browser. A link to a source file becomes a download of that file.
"""

import re
from pathlib import Path
from xml.etree import ElementTree

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

ROOT = Path(__file__).resolve().parents[2]

project = html_title = "ironpickle"
extensions = ["breathe", "myst_parser"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "tests/stored/README.md"]
exclude_patterns = [".*", "build", "dist"]

myst_heading_anchors = 4
smartquotes = False
# Python's lexer does not know the magics of a notebook's cell.
suppress_warnings = ["misc.highlighting_failure"]
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

breathe_projects = {project: ROOT / "build/docs/xml"}
breathe_default_project = project
breathe_default_members = ("members", "protected-members", "undoc-members")
breathe_show_include = False

html_theme = "furo"
html_copy_source = False
html_show_copyright = False


def add_navigation(_: Sphinx, page: str, source: list[str]) -> None:
    """The README's table of pages is the sidebar too. A page that it lacks fails the build."""
    if page != root_doc:
        return
    table = source[0].partition("\n## Documentation\n")[2]
    for part, links in re.findall(r"(?m)^\| (.+?) \| (.*\]\(.*) \|$", table):
        pages = "\n".join(re.findall(r"\]\((\S+?)\.md\)", links))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {part}\n\n{pages}\n```\n"


def check_cpp_reference(_: Sphinx, environment: BuildEnvironment) -> None:
    """docs/api-cpp.md lists classes and headers by topic, so a new one could be forgotten."""
    namespace = ElementTree.parse(breathe_projects[project] / "namespaceironpickle.xml")
    public = [*namespace.iterfind(".//innerclass"), *namespace.iterfind(".//memberdef/name")]
    shown = {short_name(one[1]) for one in environment.domains["cpp"].get_objects()}
    for name in sorted({short_name(one.text or "") for one in public} - shown):
        logging.getLogger(__name__).warning("docs/api-cpp.md lacks ironpickle::%s. Add it.", name)


def short_name(name: str) -> str:
    return name.removeprefix("ironpickle::").partition("<")[0]


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
    app.connect("env-check-consistency", check_cpp_reference)
