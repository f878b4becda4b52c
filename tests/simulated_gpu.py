"""A stand-in for a GPU, which computes on the CPU but is as strict as a real one.

It answers to the name "mps", so the package takes the path that it takes on every GPU. It refuses
what CUDA or MPS would: tensors from two devices in one operation, `numpy()`, float64, and forced
``foreach`` kernels. It cannot show a fault in a GPU's own kernels.
"""

import contextlib
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

CPU, GPU = torch.device("cpu"), torch.device("mps", 0)
# These take tensors from two devices: they copy across, take indices from the CPU, or only look.
MIXING = {
    "copy_", "__getitem__", "__setitem__", "__set__", "_has_compatible_shallow_copy_type",
    "view_as", "reshape_as", "expand_as", "__deepcopy__",
}  # fmt: skip


def is_on_gpu(tensor):
    # The mark is on the memory, so that views and parameters share it.
    return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def placed(tensor, on_gpu):
    if on_gpu and tensor.dtype == torch.float64:
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype.")
    tensor.untyped_storage().is_on_gpu = on_gpu
    return tensor


class SimulatedGpu(TorchFunctionMode):
    """Counts in `n_operations` what it has computed on the GPU."""

    n_operations = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, dict(kwargs or {})
        if name == "__get__":
            return self.attribute(func, args[0])
        if name in ("to", "cpu", "type_as"):
            return self.move(name, *args, **kwargs)
        if func is torch.device or name == "_parse_to":
            return func(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        on_gpu = any(map(is_on_gpu, tensors))
        if on_gpu and name in ("numpy", "__array__"):
            raise TypeError("can't convert mps:0 device type tensor to numpy.")
        if name in MIXING:
            if name == "__getitem__" and on_gpu and not is_on_gpu(args[0]):
                raise RuntimeError("indices should be on the same device as the indexed tensor.")
            on_gpu = is_on_gpu(args[0])
        elif kwargs.get("device") is not None:
            on_gpu = torch.device(kwargs["device"]).type == GPU.type
            kwargs["device"] = CPU if on_gpu else kwargs["device"]
            result = func(*args, **kwargs)
            return placed(result.clone(), on_gpu) if on_gpu or tensors else result
        elif on_gpu and any(tensor.ndim and not is_on_gpu(tensor) for tensor in tensors):
            raise RuntimeError(f"{name} expected all tensors to be on the same device.")
        result = func(*args, **kwargs)
        if on_gpu:
            self.n_operations += 1
            tree_map_only(Tensor, lambda tensor: placed(tensor, True), result)
        return result

    def attribute(self, getter, tensor):
        name, value = getattr(getter.__self__, "__name__", ""), getter(tensor)
        if not is_on_gpu(tensor):
            return value
        if name == "grad" and value is not None:  # autograd makes it out of our sight
            return placed(value, True)
        return {"device": GPU, "is_cpu": False, "is_mps": True}.get(name, value)

    def move(self, name, tensor, *args, copy=False, **kwargs):
        if name == "cpu":
            args = (CPU,)
        elif args and isinstance(args[0], Tensor):
            args = (GPU if is_on_gpu(args[0]) else CPU, args[0].dtype)
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        on_gpu = is_on_gpu(tensor) if device is None else device.type == GPU.type
        moved = tensor.to(
            dtype=dtype or tensor.dtype,
            copy=copy or on_gpu != is_on_gpu(tensor),
            memory_format=layout or torch.preserve_format,
        )
        return placed(moved, on_gpu)


@contextlib.contextmanager
def simulated_gpu():
    """Let this thread use ``device="mps"``."""
    reduce = Tensor.__reduce_ex__

    def pickled(tensor, protocol):
        if is_on_gpu(tensor):
            raise TypeError("This pickle would not load without a GPU.")
        return reduce(tensor, protocol)

    with (
        mock.patch.object(Tensor, "__reduce_ex__", pickled),
        mock.patch("torch.mps.device_count", return_value=1),
        mock.patch("torch.nn.utils.clip_grad._device_has_foreach_support", return_value=False),
        SimulatedGpu() as gpu,
    ):
        yield gpu
