"""Fast matrix products: many small ones with one weight, and an output layer that never holds all its logits."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evenhand.theory.arrays import Ints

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
        self.packs = can_pack and weight.numel() >= _SIZE_WORTH_PACKING

    def __call__(self, inputs: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        if self.packs:
            return torch.ops.mkldnn._linear_pointwise(inputs, self._packed, bias, "none", [], "")
        outputs = (inputs.to(self.dtype) @ self.weight.T).float()
        return outputs if bias is None else outputs.add_(bias)

    def add_to(self, total: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        if self.dtype == torch.float32 and not self.packs:
            return total.addmm_(inputs, self.weight.T)
        return total.add_(self(inputs))

    def add_gradient(self, total: torch.Tensor, d_outputs: torch.Tensor, inputs: torch.Tensor) -> None:
        """Add to `total` the weight's gradient."""
        if self.dtype == torch.float32:
            total.addmm_(d_outputs.T, inputs)
        else:
            total += d_outputs.T.to(self.dtype) @ inputs.to(self.dtype)

    @cached_property
    def transposed(self) -> "Product":
        return Product(self.weight.T, self.dtype)

    @cached_property
    def _packed(self) -> torch.Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), 128)


class WordTable:
    """Each word's part of an LSTM's gates, computed when the word is first met and not at every use."""

    def __init__(self, embeddings: Tensor, weight: Tensor, bias: Tensor) -> None:
        self.embeddings, self.product, self._bias = embeddings.detach(), Product(weight), bias.detach()
        self.rows = self._bias.new_empty(len(embeddings), len(bias))
        self.seen: Ints = np.empty(0, dtype=np.int64)
        """The word of each row that is filled."""
        self._slot_of = np.full(len(embeddings), -1)

    def slots(self, words: Ints) -> Ints:
        """Their places in `rows`."""
        missing = self._slot_of[words] < 0
        if missing.any():
            new, known = np.unique(words[missing]), len(self.seen)
            self._slot_of[new] = known + np.arange(len(new))
            self.seen = np.concatenate([self.seen, new])
            there = torch.from_numpy(new).to(self.rows.device, non_blocking=True)
            self.rows[known : len(self.seen)] = self.product(self.embeddings[there], self._bias)
        return self._slot_of[words]


_ROWS_AT_A_TIME = 1024


def word_loss(layer: nn.Linear, hidden: Tensor, targets: Tensor) -> Tensor:
    """`cross_entropy(layer(hidden), targets)`."""
    return _WordLoss.apply(hidden, layer.weight, layer.bias, targets)


class _WordLoss(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        to_words, loss = Product(weight), bias.new_zeros(())
        d_hidden, d_weight, d_bias = map(torch.zeros_like, (hidden, weight, bias))
        for rows, d_rows, wanted in zip(*(t.split(_ROWS_AT_A_TIME) for t in (hidden, d_hidden, targets)), strict=True):
            right = torch.arange(len(rows), device=rows.device), wanted
            log_chances = to_words(rows, bias).log_softmax(1)
            loss -= log_chances[right].sum()
            d_logits = log_chances.exp_()  # the probabilities, less 1 for the right word
            d_logits[right] -= 1
            d_rows.copy_(to_words.transposed(d_logits))
            to_words.add_gradient(d_weight, d_logits, rows)
            d_bias += d_logits.sum(0)
        context.gradients, context.count = (d_hidden, d_weight, d_bias), len(targets)
        return loss / len(targets)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return *(part * (gradients[0] / context.count) for part in context.gradients), None
