"""Many small matrix products with one weight."""

import torch


class Product:
    """x ↦ x·Wᵀ in float32, outside autograd, with the weight converted once."""

    def __init__(self, weight: torch.Tensor) -> None:
        device = weight.device.type
        self.dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        self.weight = weight.detach().to(self.dtype)

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        return (inputs.to(self.dtype) @ self.weight.T).float()

    def add_to(self, total: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        if self.dtype == torch.float32:
            return total.addmm_(inputs, self.weight.T)
        return total.add_(inputs.to(self.dtype) @ self.weight.T)
