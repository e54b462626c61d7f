"""Reads a value in as many passes as it needs.

Another pass follows if one has imported a module, whose code may have changed what was read before;
if it has met names that a framework has counted out; or for a reason that `dumps` would have too.
"""

from ironpickle._carried.extensions import Extension
from ironpickle._carried.libraries import Library
from ironpickle._fingerprint import compiled
from ironpickle._fingerprint.graph import Graph
from ironpickle._fingerprint.objects import Outliners
from ironpickle._fingerprint.outline import Outline, unordered
from ironpickle._fingerprint.passes import Pass
from ironpickle._reducing import refusals


def digest_of(obj: object) -> str:
    session = None
    renamed: dict[str, Outline] = {}
    while True:
        session = Pass(session)
        graph = Graph(Outliners(session).outline_of, renamed)
        session.objects = graph.objects
        try:
            graph.add(obj)
        except Exception as error:
            cause = refusals.path_along(graph.trail())
            if not isinstance(error, RecursionError) and refusals.borrow_instead(cause, session):
                continue
            explained = refusals.explain(error, cause)
            if explained is error:
                raise
            raise explained.with_traceback(error.__traceback__) from error.__cause__
        if session.counted and not renamed:
            renamed = session.counted
        elif not (session.needs_another_pass() or session.modules.has_imported):
            break
    if operators := _libraries_of(session):
        graph.add(unordered(operators))
    return graph.digest()


def _libraries_of(session: Pass) -> set[Outline]:
    """Those that reducers would have sent along, such as the ones that define torch's operators."""
    parcels = session.manifest.parcels()
    found = (one.library if isinstance(one, Extension) else one for one in parcels)
    return {compiled.of_library(one, session.modules) for one in found if isinstance(one, Library)}
