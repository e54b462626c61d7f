"""What `torch.export.export` returns, in torch's own format. `graphs.py` has its `module()`."""

import io
from collections.abc import Iterator
from typing import Any

import torch

from ironpickle._adapters.torch import devices, operators
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import Loading, made, rebuilder
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.session import Session


def reducer_for(cls: type) -> Reducer | None:
    return _reduce if cls is torch.export.ExportedProgram else None


def _reduce(program: Any, session: Session) -> Any:
    graphs = [one.graph for one in program.graph_module.modules() if hasattr(one, "graph")]
    used = {getattr(node.target, "namespace", "") for one in graphs for node in one.nodes}
    classes = dict.fromkeys(cls for spec in program.call_spec for cls in _classes_in(spec))
    reduced = made("torch.exported", session.once(_archive_of, program), *classes)
    return session.manifest.after_operators(reduced, used)


def _classes_in(spec: Any) -> Iterator[type]:
    """Those of its inputs and outputs. The archive names them, so they must be registered first."""
    if spec is not None and not spec.is_leaf():
        yield from [spec.type] if isinstance(spec.type, type) else ()
        for child in spec.children() if hasattr(spec, "children") else spec.children_specs:
            yield from _classes_in(child)


def _archive_of(program: Any) -> bytes:
    file = io.BytesIO()
    try:
        torch.export.save(program, file)
    except Exception as error:  # torch's serializer raises many kinds.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise SaveError(
            f"cannot save this ExportedProgram: {reason}. Send its module()."
        ) from error
    return file.getvalue()


@rebuilder("torch.exported", takes_loading=True)
def _rebuild(loading: Loading, archive: bytes, *_classes: type) -> Any:
    operators.activate_all()
    program = torch.export.load(io.BytesIO(archive))
    if not loading.device:
        return program
    from torch.export.passes import move_to_device_pass  # Its import is slow.

    return move_to_device_pass(program, devices.named(loading.device))
