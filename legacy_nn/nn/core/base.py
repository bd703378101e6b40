"""What modules and criteria have in common: types, devices and copies."""

from __future__ import annotations

import copy
from collections.abc import Container, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar, overload

import torch
from torch import Tensor

from ...pickling import flat_pickle
from ...t7.layout import TENSOR_TYPES, tensor_type
from ...t7.sharing import convert_tied
from ...t7.traversal import deep_copy, holders, replace_tensors, tensors_in
from ...t7.values import LuaObject
from .activity import Activity
from .transient import Turns
from .withheld import Result

Self = TypeVar("Self", bound="Layer")
Device = torch.device | str | int


def _require_room_for_doubles(root: Any, dtype: torch.dtype | None, device: torch.device) -> None:
    """Refuse, before anything has moved, to put float64 on a device that lacks it, such as mps."""
    try:
        torch.empty(1, dtype=torch.float64, device=device)
    except (TypeError, RuntimeError) as error:
        types = (tensor.dtype for holder in holders(root) for tensor in tensors_in(holder))
        if dtype is not None or torch.float64 in types:
            advice = f"load the model on the CPU, and cast it with .float().to({str(device)!r})"
            raise TypeError(f"{device.type} has no float64, Torch7's usual type: {advice}") from error


def move(
    root: Any, dtype: torch.dtype | None, device: Device | None, cache: dict[Any, Any], spared: Container[int] = ()
) -> None:
    """Move every tensor inside `root` to `device`, and the floating-point ones to `dtype`, keeping ties.

    Objects whose id is in `spared` are left as they are.
    """
    target = None if device is None else torch.empty(0, device=device).device
    if target is not None and dtype in (None, torch.float64):
        _require_room_for_doubles(root, dtype, target)

    def convert(tensor: Tensor) -> Tensor:
        wanted = dtype if dtype is not None and tensor.is_floating_point() else tensor.dtype
        if wanted == tensor.dtype and target in (None, tensor.device):
            return tensor
        return convert_tied(tensor, lambda storage: storage.to(target or storage.device, wanted), cache)

    def follows(holder: Any) -> bool:
        return dtype is None or not isinstance(holder, Layer) or not holder._keeps_dtype()

    with torch.inference_mode(False):
        for holder in holders(root, spared, follows):
            if follows(holder):
                replace_tensors(holder, convert)
            else:
                holder._retyped(dtype)
                move(holder, None, device, cache)


class Layer(LuaObject):
    """The base of Module and Criterion."""

    # Whether another package's class of the same name is the one that `nn.NAME` means.
    _is_namesake: ClassVar[bool] = False
    # Why a hand-written method does not give the formula's value or gradient, where it does not.
    _departs_from_formula: ClassVar[str | None] = None
    # A field that an uncompiled forward fills, and a compiled one does not.
    _sign_of_forward: ClassVar[str] = "output"

    output: Activity = Result()
    gradInput: Activity = Result()
    _py_withheld: Mapping[str, Activity] = MappingProxyType({})
    _py_turns: Turns | None = None

    def _in_lua_terms(self: Self) -> Self:
        """This layer, as an object whose attributes read as they do in Lua."""
        return self

    def _keeps_dtype(self) -> bool:
        """Whether casts leave this layer, and all inside it, in its own number type."""
        return False

    def _retyped(self, dtype: torch.dtype) -> None:
        """Called in place of a cast, for a layer that keeps its number type."""

    @property
    def _computes_in_lua(self) -> bool:
        return False

    @property
    def _needs_recording(self) -> bool:
        """Whether only running the layer's Lua can show what its conversion has to do."""
        return False

    def _casts_itself(self) -> bool:
        """Whether `type` on a layer around this one has to call this one's `type`, as it does in Lua."""
        return False

    def _before_type(self) -> None:
        """Called on each layer when `type` converts it or a layer around it, but not when `to` does."""

    def _prototype(self) -> Tensor:
        """A tensor with this layer's number type and device."""
        weight = vars(self).get("weight")
        if isinstance(weight, Tensor):
            return weight
        for value in vars(self).values():
            if isinstance(value, Tensor) and value.is_floating_point():
                return value
        found = (tensor for holder in holders(self) for tensor in tensors_in(holder))
        return next((tensor for tensor in found if tensor.is_floating_point()), torch.empty(0))

    def _empty(self) -> Tensor:
        """An empty tensor of this layer's type, which is what Torch7's fresh buffers are."""
        return self._prototype().new_empty(0)

    def to(self: Self, *args: Any, device: Device | None = None, dtype: torch.dtype | None = None) -> Self:
        """Move to a device, a floating-point type or both, in place. Integer tensors keep their type.

        Args:
            *args: A device, a dtype, or a tensor that has both.
            device: The device, by keyword.
            dtype: The type, by keyword.
        """
        for argument in args:
            if isinstance(argument, Tensor):
                device, dtype = argument.device, argument.dtype
            elif isinstance(argument, torch.dtype):
                dtype = argument
            else:
                device = argument
        return self._move(dtype, device, None)

    def _move(
        self: Self,
        dtype: torch.dtype | None,
        device: Device | None,
        cache: dict[Any, Any] | None,
        spared: Container[int] = (),
    ) -> Self:
        if dtype is not None and not dtype.is_floating_point:
            raise TypeError(f"a layer computes in a floating-point type, not in {dtype}")
        move(self, dtype, device, {} if cache is None else cache, spared)
        return self

    @overload
    def type(self) -> str: ...

    @overload
    def type(self: Self, type: str | torch.dtype, tensorCache: dict[Any, Any] | None = None) -> Self: ...

    def type(self, type: str | torch.dtype | None = None, tensorCache: dict[Any, Any] | None = None) -> Any:
        """Convert to a Torch7 type such as "torch.CudaTensor", or name the present one.

        Models converted with one `tensorCache` keep the ties between them.
        """
        if type is None:
            prototype = self._prototype()
            return tensor_type(prototype.dtype, prototype.is_cuda)
        if isinstance(type, torch.dtype):
            return self._move(type, None, tensorCache)
        # PyTorch spells it torch.cuda.FloatTensor.
        type = type.replace("cuda.Float", "Cuda").replace("cuda.", "Cuda")
        if type not in TENSOR_TYPES:
            raise ValueError(f'{type!r} is not a Torch7 tensor type, such as "torch.FloatTensor"')

        def is_separate(holder: Any) -> bool:
            return holder is not self and isinstance(holder, Layer) and holder._casts_itself()

        layers = [
            found for found in holders(self, enter=lambda held: not is_separate(held)) if isinstance(found, Layer)
        ]
        separate, cache = list(filter(is_separate, layers)), {} if tensorCache is None else tensorCache
        for layer in layers:
            layer._before_type()
        self._move(TENSOR_TYPES[type], "cuda" if "Cuda" in type else "cpu", cache, set(map(id, separate)))
        for layer in separate:
            layer.type(type, cache)
        return self

    def float(self: Self, tensorCache: dict[Any, Any] | None = None) -> Self:
        """As in Lua, float32 on the CPU; `to(torch.float32)` stays on the device. `tensorCache` is as for `type`."""
        return self.type("torch.FloatTensor", tensorCache)

    def double(self: Self, tensorCache: dict[Any, Any] | None = None) -> Self:
        """Convert to float64 on the CPU. `tensorCache` is as for `type`."""
        return self.type("torch.DoubleTensor", tensorCache)

    def cuda(self: Self, tensorCache: dict[Any, Any] | None = None) -> Self:
        """As in Lua, float32 on the GPU; `to("cuda")` keeps the number type. `tensorCache` is as for `type`."""
        return self.type("torch.CudaTensor", tensorCache)

    def cudaHalf(self: Self, tensorCache: dict[Any, Any] | None = None) -> Self:
        """Convert to float16 on the GPU. `tensorCache` is as for `type`."""
        return self.type("torch.CudaHalfTensor", tensorCache)

    def cudaDouble(self: Self, tensorCache: dict[Any, Any] | None = None) -> Self:
        """Convert to float64 on the GPU. `tensorCache` is as for `type`."""
        return self.type("torch.CudaDoubleTensor", tensorCache)

    def half(self: Self) -> Self:
        """Convert to float16, on the same device."""
        return self.to(torch.float16)

    def cpu(self: Self) -> Self:
        """Move to the CPU, in the same number type."""
        return self.to("cpu")

    def clone(self: Self) -> Self:
        """A deep copy."""
        return copy.deepcopy(self)

    def __copy__(self: Self) -> Self:
        twin = object.__new__(self.__class__)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        with torch.inference_mode(False):
            return deep_copy(self, memo)

    def __reduce__(self) -> tuple[Any, ...]:
        return flat_pickle(self)
