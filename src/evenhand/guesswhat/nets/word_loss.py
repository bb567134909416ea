"""An output layer and its cross-entropy in one pass, which never holds all the logits at once."""

from typing import Any

import torch
from torch import Tensor, nn

from evenhand.guesswhat.nets.products import Product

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
            logits, right = to_words(rows).add_(bias), (torch.arange(len(rows), device=rows.device), wanted)
            chosen = logits.sub_(logits.amax(1, keepdim=True))[right]
            totals = logits.exp_().sum(1, keepdim=True)
            loss += (totals[:, 0].log() - chosen).sum()
            d_logits = logits.div_(totals)  # the probabilities, less 1 for the right word
            d_logits[right] -= 1
            d_rows.copy_(to_words.transposed(d_logits))
            d_weight += d_logits.T.to(to_words.dtype) @ rows.to(to_words.dtype)
            d_bias += d_logits.sum(0)
        context.gradients, context.count = (d_hidden, d_weight, d_bias), len(targets)
        return loss / len(targets)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return *(part * (gradients[0] / context.count) for part in context.gradients), None
