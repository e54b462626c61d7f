"""`compile_plugin`: from C++ source to a loaded plugin, through the cache."""

import contextlib
import os
import re
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

from ironpickle import _native
from ironpickle._base.errors import LoadError
from ironpickle._base.stored_names import public
from ironpickle._compiled import cache, tokens
from ironpickle._compiled.building import SOURCE_FILE, Descriptions
from ironpickle._compiled.inputs import Stamps
from ironpickle._compiled.making import Made, Maker, own_name_in
from ironpickle._compiled.requests import Build, Request, Variant
from ironpickle._compiled.texts import Text
from ironpickle._objects.classes import Namespace, load_plugin


@public
def compile_plugin(
    source: str,
    *,
    name: str | None = None,
    flags: Iterable[str] = (),
    share: Iterable[str] = (),
    builds: Iterable[Iterable[str]] = (),
) -> Namespace:
    """Compiles and loads C++ source, and returns a namespace of its classes and functions.

    They need no declarations, and ironpickle's namespace is available as `ip`. If the source has no
    `IRONPICKLE_PLUGIN`, the plugin takes `name`, or the name of its first type.

    The compiler is `$CXX`, or that of this Python's conda environment, or the system's. It gets
    `flags`, and runs in the current folder. `share` is as for `load_plugin`. Each of `builds` has
    the further flags of one more build, such as `["-march=x86-64-v3"]`. Raises Error with the
    compiler's messages.
    """
    if not isinstance(source, str) or re.fullmatch(r"[\w./~ -]+\.(cpp|cc|cxx)", source):
        raise TypeError(
            "compile_plugin takes source text, and not a file. Pass Path(file).read_text()."
        )
    if isinstance(flags, str):
        raise TypeError("flags is a list of arguments. Pass shlex.split(flags).")
    if isinstance(share, str):
        raise TypeError("share is a list of names. Put the name in a list.")
    builds = [builds] if isinstance(builds, str) else list(builds)
    if any(isinstance(one, str) for one in builds):
        raise TypeError('builds is a list of lists of flags, such as [["-march=x86-64-v3"]].')
    variants = [*dict.fromkeys(filter(None, (tuple(map(os.fspath, one)) for one in builds)))]
    source = re.sub(r"\r\n?", "\n", source.removeprefix("\N{BYTE ORDER MARK}"))
    name = own_name_in(source) or name or first_declared_in(source) or _first_class_in(source)
    text = Text(source, SOURCE_FILE, f"the plugin {name}")
    build = build_of(Request(text, name, list(map(os.fspath, flags)), list(share), variants))
    if build.warnings:
        warnings.warn(f"the C++ compiler said:\n{build.warnings}", stacklevel=2)
    assert build.namespace
    return build.namespace


def first_declared_in(source: str) -> str | None:
    found = re.search(r"\bIRONPICKLE_(?:TYPE|FIELDS)\s*\(\s*([^\s,()]+)", tokens.code_of(source))
    return found and found[1]


def _first_class_in(source: str) -> str:
    found = re.search(r"\b(?:struct|class)\s+(\w+)\s*(?:final\s*)?[:{]", tokens.code_of(source))
    return found[1] if found else "plugin"


def build_of(request: Request) -> Build:
    """The linker drops unused code, which may call what nothing defines. Finding it keeps it."""
    try:
        return _build_of(request, finds=True)
    except LoadError as error:
        if "undefined symbol" not in str(error):
            raise
        build = _build_of(request, finds=False)
        loss = f"Only what is declared is offered, as the rest does not load: {error}"
        return build._replace(warnings=f"{build.warnings}\n{loss}".strip())


def _build_of(request: Request, *, finds: bool) -> Build:
    with cache.folder() as kept, contextlib.ExitStack() as stack:
        jobs: dict[Variant, tuple[Maker, Path]] = {}
        for variant in [(), *request.variants]:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            maker = Maker(request, variant, scratch, kept, finds=finds)
            # Each build finds its own builds of the linked cells beside itself, under one name.
            folder = kept / f"builds-{cache.key_of([], *variant)}" if variant else kept
            jobs[variant] = maker, folder / f"compiled-{maker.key()}.so"
        stored = {variant: _stored(*job) for variant, job in jobs.items()}
        if any(stored.values()):
            with contextlib.suppress(OSError):  # The cache may be deleted at any time.
                return _load(request, {it: stored[it] or _made(*jobs[it]) for it in jobs}, kept)
        return _load(request, {variant: _made(*job) for variant, job in jobs.items()}, kept)


def _stored(maker: Maker, library: Path) -> Made | None:
    if record := cache.record_of(library):
        with contextlib.suppress(OSError):
            maker.put_linked(library.parent)
            return Made(library, *record)
    return None


def _made(maker: Maker, library: Path) -> Made:
    made = maker.make()
    if made.stamps is not None:
        with contextlib.suppress(OSError):  # The cache may be full, or being deleted.
            library.parent.mkdir(0o700, exist_ok=True)
            cache.store(made.file, library, made.stamps, made.notes)
            # Its run path will name its folder, so that had better be one that lasts.
            if maker.put_linked(library.parent):
                return made._replace(file=library)
    return made


def _load(request: Request, builds: dict[Variant, Made], kept: Path) -> Build:
    files = {variant: one.file.read_bytes() for variant, one in builds.items()}
    first, *others = builds.values()
    _native.watch_for_crashes()  # The initialisers of its globals are about to run.
    namespace = load_plugin(first.file, share=request.share, builds=[one.file for one in others])
    read: Stamps = {
        path: stamp
        for one in builds.values()
        for path, stamp in (one.stamps or {}).items()
        if stamp and not path.startswith(str(kept))
    }
    plugin, (private, added) = namespace.__plugin__, first.notes
    assert plugin
    descriptions = added and Descriptions(*added)
    said = "\n".join(dict.fromkeys(one.warnings for one in builds.values())).strip()
    return Build(plugin.name, plugin.digest, files, read, private, descriptions, namespace, said)
