"""The hooks of `Tensor.register_hook` live in C++, and Paddle cannot list or export them."""

import warnings

import paddle

# The attribute that counts the hook numbers which we have used up.
PROBES = "_ironpickle_probes"


def warn_if_any(parameter: paddle.Tensor) -> None:
    """Paddle numbers a tensor's hooks, so a new one shows whether there have been others."""
    if parameter.stop_gradient:
        return
    number = parameter._register_grad_hook(lambda grad: None)
    parameter._remove_grad_hook(number)
    probes = vars(parameter).get(PROBES, 0)
    vars(parameter)[PROBES] = probes + 1
    if number > probes:
        warnings.warn(
            f"register_hook has been called on the parameter {parameter.name}, and Paddle cannot "
            "export such a hook. If it is still needed, register it again after loading.",
            RuntimeWarning,
            stacklevel=1,
        )
