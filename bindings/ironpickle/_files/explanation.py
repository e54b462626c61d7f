"""`explain`. The value is written as by `dumps`, but its tensors are not copied to a message."""

import dataclasses
import io
import math
import sys
import types
from collections.abc import Iterable

from ironpickle import _native
from ironpickle._base import display, envelope
from ironpickle._base.display import Tree, in_units
from ironpickle._base.errors import OptionalStep
from ironpickle._base.stored_names import public
from ironpickle._definitions import source_table
from ironpickle._files import archive, parts
from ironpickle._files.archive import TensorInfo
from ironpickle._files.parts import PartInfo
from ironpickle._files.saved_value import SavedValue
from ironpickle._messages import environment, requirements, writer
from ironpickle._messages.requirements import Requirement
from ironpickle._objects import plugin_source
from ironpickle._reducing.destination import Destination

_GROUPS = {
    "source": "modules, as source",
    "extension": "compiled modules",
    "module": "modules, by value",
    "library": "libraries",
    "plugin": "plugins",
    "class": "classes",
    "function": "functions",
}


@public
@dataclasses.dataclass(frozen=True, repr=False)
class Explanation:
    """What a message holds, and what its receiver needs. It displays as a tree."""

    size: int
    """Of the message, in bytes."""
    carries: list[PartInfo]
    """Each class, function, module, plugin and tensor that travels."""
    requires: dict[str, str]
    """The sender's version of each distribution that the load must import."""
    optional: dict[str, str]
    """The same for those that the load can do without, such as what a function imports when it is
    called. A module that the sender lacks too is under its own name, with an empty version."""
    own_modules: dict[str, bool]
    """The modules of no distribution that stay behind, and whether the load must import each."""

    def __repr__(self) -> str:
        return display.as_text(self._tree())

    def _repr_html_(self) -> str:
        return display.as_html(self._tree())

    def _tree(self) -> Tree:
        groups = {kind: [one for one in self.carries if one.kind == kind] for kind in _GROUPS}
        carried = [
            Tree(
                f"{_GROUPS[kind]} ({len(group)})  {in_units(sum(one.size for one in group))}",
                _trees_of(group),
            )
            for kind, group in groups.items()
            if group
        ]
        if tensors := self._tensors():
            carried.append(archive.tensor_tree(f"tensors ({len(tensors)})", tensors))
        if (rest := self.size - sum(one.size for one in self.carries)) > 0:
            carried.append(Tree(f"other values  {in_units(rest)}"))
        own = [
            Tree(name if is_needed else f"{name}  (optional)")
            for name, is_needed in self.own_modules.items()
        ]
        lists = [
            archive.versions_tree("requires", self.requires),
            archive.versions_tree("optional", self.optional),
            Tree("your own modules, which stay behind unless you call carry", own),
        ]
        shown = [one for one in lists if one.children]
        if not self.requires:
            shown.insert(0, Tree("requires no distribution"))
        return Tree(f"message  {in_units(self.size)}", [Tree("carries", carried), *shown])

    def _tensors(self) -> dict[str, TensorInfo]:
        tensors = (one for one in self.carries if one.kind == "tensor")
        return {one.name: TensorInfo(one.dtype, one.shape, one.size) for one in tensors}


def _trees_of(group: list[PartInfo]) -> list[Tree]:
    """The closures of one function share a line."""
    sizes: dict[PartInfo, list[int]] = {}
    for part in group:
        sizes.setdefault(part._replace(size=0), []).append(part.size)
    trees = []
    for part, each in sizes.items():
        name = f"{part.name} ({len(each)})" if len(each) > 1 else part.name
        text = part.source or "\n".join(map(display.printable, part.files))
        needs = [Tree(f"needs {one}") for one in part.needs]
        trees.append(Tree(f"{name}  {in_units(sum(each))}  {part.digest}".rstrip(), needs, text))
    return trees


@public
def explain(obj: object) -> Explanation:
    """What `dumps(obj)` would hold, and what its receiver would need. It raises as `dumps` does."""
    saved = SavedValue()
    session = writer.write(obj, Destination(preview=saved))
    is_bare = not session.needs_container()
    section = writer.python_section(session)
    manifest = session.manifest
    carries = [
        PartInfo(
            "plugin",
            it.name,
            len(it.package),
            it.digest,
            plugin_source.source_of(it),
            needs=(*it.needs,),
        )
        for it in session.native.plugins()
    ]
    carries += parts.parcels_in(io.BytesIO(section[1]))
    table = source_table.Table(_native.split_section(section[0])[2])
    if manifest.sources or manifest.class_count or types.ModuleType in session.plans:
        carries += parts.definitions_in(io.BytesIO(session.file.getvalue()), table)
    needed, optional = {*manifest.required_imports()}, manifest.optional_imports()
    if is_bare:
        size = sum(map(len, writer.as_bare_parts(session)))
    else:
        if session.native.has_tensors():
            with OptionalStep():  # They are numbered then.
                saved.name_tensors(session, None)
        size, tensors = session.native.preview(section)
        size += envelope.OVERHEAD
        carries += [
            PartInfo("tensor", name, item * math.prod(shape), dtype=dtype, shape=shape)
            for name, dtype, item, shape in tensors
        ]
    return explanation_of(size, carries, requirements.of_modules(needed), optional)


def explanation_of(
    size: int, carries: list[PartInfo], needed: list[Requirement], optional: Iterable[str] = ()
) -> Explanation:
    requires = requirements.versions_in(needed)
    spare = requirements.of_modules(optional)
    spare += [Requirement(top, top) for top in _absent_among(optional)]
    versions = requirements.versions_in(one for one in spare if one.distribution not in requires)
    own = {one.module: one in needed for one in sorted({*needed, *spare}) if not one.distribution}
    return Explanation(size, carries, requires, versions, own)


def _absent_among(modules: Iterable[str]) -> set[str]:
    tops = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    return {top for top in tops if not environment.is_found(top)}
