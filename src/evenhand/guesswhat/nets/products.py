"""Many small matrix products with one weight."""

from functools import cached_property

import torch

# On a CPU, every product first copies its weight into the kernel's own layout. For a large weight and few
# rows that is a third of the time, so oneDNN is asked to do it once.
_SIZE_WORTH_PACKING = 500_000


class Product:
    """x ↦ x·Wᵀ in float32, outside autograd, with the weight converted once."""

    def __init__(self, weight: torch.Tensor, dtype: torch.dtype | None = None) -> None:
        device = weight.device.type
        chosen = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        self.dtype = dtype or chosen
        self.weight = weight.detach().to(self.dtype)
        can_pack = device == "cpu" and self.dtype == torch.float32 and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        self._packs = can_pack and weight.numel() >= _SIZE_WORTH_PACKING

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        if self._packs:
            return torch.ops.mkldnn._linear_pointwise(inputs, self._packed, None, "none", [], "")
        return (inputs.to(self.dtype) @ self.weight.T).float()

    def add_to(self, total: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        if self.dtype == torch.float32 and not self._packs:
            return total.addmm_(inputs, self.weight.T)
        return total.add_(self(inputs))

    @cached_property
    def transposed(self) -> "Product":
        return Product(self.weight.T, self.dtype)

    @cached_property
    def _packed(self) -> torch.Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), 128)
