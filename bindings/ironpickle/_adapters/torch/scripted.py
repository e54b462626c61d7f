"""TorchScript. The code goes as torch's own archive, and the tensors beside it."""

import copy
import io
import operator
import re
import zipfile
from typing import Any

import torch
from torch.utils import _pytree

from ironpickle._adapters.torch import devices, operators
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import Loading, made, rebuilder, then
from ironpickle._carried import operators as carried_operators
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.session import Session

# torch is retiring all of this, so nothing else in the adapter may depend on it.
MODULE: Any = getattr(torch.jit, "ScriptModule", ())


def reducer_for(cls: type) -> Reducer | None:
    if issubclass(cls, MODULE):
        return _reduce_module
    if cls is getattr(torch.jit, "ScriptFunction", None):
        return _reduce_code
    if cls is getattr(torch, "ScriptMethod", None):
        return lambda method, session: (getattr, (_wrapped(method.owner), method.name))
    return None


def _wrapped(compiled: object) -> Any:
    return torch.jit._recursive.wrap_cpp_module(compiled)


def _reduce_module(module: Any, session: Session) -> Any:
    attributes: list[tuple[str, str, Any]] = []
    shell = _without_tensors(module._c, "", attributes)
    for path, part in module.named_modules():
        attributes += [(path, name, value) for name, value in _python_attributes(part).items()]
    return then(_reduce_code(shell, session), "torch.script.state", attributes)


def _without_tensors(module: Any, path: str, taken: list[tuple[str, str, Any]]) -> Any:
    """A shallow copy, so the sender's module is not touched."""
    if module._has_method("__getstate__"):
        return module
    shell = copy.copy(module)
    for name in torch._C.ConcreteModuleType.from_jit_type(module._type()).get_attributes():
        value = module.getattr(name)
        if _pytree.tree_any(torch.is_tensor, value):
            taken.append((path, name, value))
            shell.setattr(name, _pytree.tree_map_only(torch.Tensor, _stand_in, value))
    for name, child in torch._C.ModuleDict(module).items():
        shell.setattr(name, _without_tensors(child, f"{path}.{name}".lstrip("."), taken))
    return shell


def _stand_in(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, device="cpu")


def _python_attributes(module: Any) -> dict[str, Any]:
    """What the user has set on the wrapper."""
    own = vars(module)
    for name, table in own.items():
        if name.endswith("_hooks") and any(
            not isinstance(hook, torch.jit.ScriptFunction) for hook in table.values()
        ):
            raise SaveError(
                "cannot save a TorchScript module that has a Python hook. Put the module in a "
                "torch.nn.Sequential, and register the hook on that."
            )
    own = own | vars(own.get("_actual_script_module", module))
    return {
        name: value
        for name, value in own.items()
        if not name.startswith("_") and not isinstance(value, torch.ScriptMethod)
    }


def _reduce_code(script: Any, session: Session) -> Any:
    archive, namespaces = _archive_of(script), set()
    if carried_operators.may_exist():
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            code = b"".join(files.read(name) for name in files.namelist() if name.endswith(".py"))
        namespaces = {one.decode() for one in re.findall(rb"\bops\.(\w+)\.", code)}
    return session.manifest.after_operators(made("torch.script", archive), namespaces)


def _archive_of(script: Any) -> bytes:
    try:
        archive: bytes = script.save_to_buffer()
    except RuntimeError as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise SaveError(
            f"cannot save this TorchScript code: {reason}. Send the module that it was made from."
        ) from error
    return archive


@rebuilder("torch.script", takes_loading=True)
def _rebuild_script(loading: Loading, archive: bytes) -> Any:
    """As `torch.jit.load` does, without its warning, which the receiver can do nothing about."""
    operators.activate_all()
    name = loading.device
    device, unit = name and devices.named(name), torch._C.CompilationUnit()
    return _wrapped(torch._C.import_ir_module_from_buffer(unit, archive, device, {}, False))


@rebuilder("torch.script.state")
def _set_attributes(module: Any, attributes: list[tuple[str, str, Any]]) -> None:
    for path, name, value in attributes:
        setattr(operator.attrgetter(path)(module) if path else module, name, value)
