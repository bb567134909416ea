"""An LSTM over a tree of token sequences: sequences that begin alike are computed once.

Play extends the tree turn by turn, and the same activations then serve the backward pass, which is
written out here so that each weight's gradient is a few large matrix products.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evenhand.paper.guesswhat.corpus import PAD
from evenhand.theory.arrays import Ints

# On a CPU, every product first copies its weight into the kernel's own layout. For a large weight and few
# rows that is a third of the time, so oneDNN is asked to do it once.
_SIZE_WORTH_PACKING = 500_000

_sigmoid_backward = torch.ops.aten.sigmoid_backward
_tanh_backward = torch.ops.aten.tanh_backward


class Product:
    """x ↦ x·Wᵀ in float32, outside autograd, with the weight converted once for many small products."""

    def __init__(self, weight: Tensor, dtype: torch.dtype | None = None) -> None:
        device = weight.device.type
        chosen = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        self.dtype = dtype or chosen
        self.weight = weight.detach().to(self.dtype)
        can_pack = device == "cpu" and self.dtype == torch.float32 and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        self.packs = can_pack and weight.numel() >= _SIZE_WORTH_PACKING

    def __call__(self, inputs: Tensor, bias: Tensor | None = None) -> Tensor:
        if self.packs:
            return torch.ops.mkldnn._linear_pointwise(inputs, self._packed, bias, "none", [], "")
        outputs = (inputs.to(self.dtype) @ self.weight.T).float()
        return outputs if bias is None else outputs.add_(bias)

    def add_to(self, total: Tensor, inputs: Tensor) -> Tensor:
        if self.dtype == torch.float32 and not self.packs:
            return total.addmm_(inputs, self.weight.T)
        return total.add_(self(inputs))

    def add_gradient(self, total: Tensor, d_outputs: Tensor, inputs: Tensor) -> None:
        """Add to `total` the weight's gradient."""
        if self.dtype == torch.float32:
            total.addmm_(d_outputs.T, inputs)
        else:
            total += d_outputs.T.to(self.dtype) @ inputs.to(self.dtype)

    @cached_property
    def transposed(self) -> "Product":
        return Product(self.weight.T, self.dtype)

    @cached_property
    def _packed(self) -> Tensor:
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
    """`cross_entropy(layer(hidden), targets)`, without ever holding all the logits."""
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


def advance_cell(gates: Tensor, memory: Tensor, new_memory: Tensor, new_hidden: Tensor) -> None:
    """One LSTM step from its summed inputs, which become the gates' activations in place."""
    entry, forget, candidate, exit_ = gates.chunk(4, dim=1)
    gates[:, : 2 * memory.shape[1]].sigmoid_()
    torch.mul(forget, memory, out=new_memory).addcmul_(entry, candidate.tanh_())
    torch.tanh(new_memory, out=new_hidden).mul_(exit_.sigmoid_())


@dataclass(frozen=True)
class _Block:
    """The nodes made by one call of `extend`, in order of depth."""

    first: int
    depths: list[tuple[int, int]]
    parents: Tensor
    slots: Tensor
    roots: Tensor
    gates: Tensor


class PrefixLSTM:
    """Nodes are numbered from 0, roots first. With no `start` there is one root, the zero state.

    `start` is each root's first hidden state. `context` is the part of each root's input that is the
    same at every step, already multiplied by its weights.
    """

    def __init__(
        self, words: nn.Embedding, lstm: nn.LSTM, start: Tensor | None = None, context: Tensor | None = None
    ) -> None:
        word_weight, hidden_weight, bias = lstm_weights(lstm, words.embedding_dim)
        self._inputs = (words.weight, word_weight, hidden_weight, bias, start, context)
        self._recording = torch.is_grad_enabled()
        self._table = WordTable(words.weight, word_weight, bias)
        self._from_hidden = Product(hidden_weight)
        self._words = words.weight.detach()
        self._context = None if context is None else context.detach().float()
        first = self._words.new_zeros(1, lstm.hidden_size) if start is None else start.detach().float()
        self._hidden = first.clone()
        self._memory = torch.zeros_like(first)
        self._root_of = np.arange(len(first))
        self._blocks: list[_Block] = []

    def __len__(self) -> int:
        return len(self._root_of)

    @torch.no_grad()
    def extend(self, nodes: Ints, tokens: Ints) -> Ints:
        """Feed each row of `tokens` from its node. Gives the node after each token; padding stays put."""
        first = len(self)
        reached, parents, words, ends = self._plan(nodes, tokens)
        planned = np.stack([parents, self._table.slots(words), self._root_of[first:]])
        parents_there, slots, roots = self._moved(planned)
        gates = self._table.rows.index_select(0, slots)
        block = _Block(first, list(pairwise(ends)), parents_there, slots, roots, gates)
        if self._context is not None:
            block.gates.add_(self._context.index_select(0, roots))
        self._reserve(first)
        for low, high in block.depths:
            above, own = block.parents[low:high], slice(first + low, first + high)
            gates = self._from_hidden.add_to(block.gates[low:high], self._hidden.index_select(0, above))
            advance_cell(gates, self._memory.index_select(0, above), self._memory[own], self._hidden[own])
        if self._recording:
            self._blocks.append(block)
        return reached

    def hidden(self, nodes: Ints) -> Tensor:
        """The nodes' hidden states. Gradients flow through one such result, once."""
        return _Hidden.apply(self, self._moved(nodes), *self._inputs)

    def _plan(self, nodes: Ints, tokens: Ints) -> tuple[Ints, Ints, Ints, list[int]]:
        reached, current = np.empty_like(tokens), nodes.astype(np.int64)
        first, ends, keys = len(self), [0], []
        row_roots = self._root_of[nodes]
        roots = [self._root_of]
        for depth, column in enumerate(tokens.T):
            rows = np.flatnonzero(column != PAD)
            if len(rows):
                edges = current[rows] * len(self._words) + column[rows]
                distinct, example, which = np.unique(edges, return_index=True, return_inverse=True)
                current[rows] = first + ends[-1] + which
                keys.append(distinct)
                roots.append(row_roots[rows[example]])
                ends.append(ends[-1] + len(distinct))
            reached[:, depth] = current
        self._root_of = np.concatenate(roots)
        parents, words = np.divmod(np.concatenate(keys), len(self._words))
        return reached, parents, words, ends

    def _reserve(self, used: int) -> None:
        if len(self) > len(self._hidden):
            old = self._hidden, self._memory
            self._hidden, self._memory = (state.new_empty(2 * len(self), state.shape[1]) for state in old)
            self._hidden[:used] = old[0][:used]
            self._memory[:used] = old[1][:used]

    def _moved(self, indices: Ints) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(indices)).to(self._words.device, non_blocking=True)

    def _backward(self, nodes: Tensor, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if not self._blocks:
            raise RuntimeError("a PrefixLSTM can be differentiated only once")
        dtype, roots = self._from_hidden.dtype, self._blocks[0].first
        d_hidden = torch.zeros_like(self._hidden[: len(self)]).index_add_(0, nodes, gradient.float())
        d_memory = torch.zeros_like(d_hidden)
        d_table = torch.zeros_like(self._table.rows[: len(self._table.seen)])
        d_recurrent = torch.zeros_like(self._from_hidden.weight, dtype=torch.float32)
        d_context = None if self._context is None else torch.zeros_like(self._context)
        while self._blocks:
            block = self._blocks.pop()
            for low, high in reversed(block.depths):
                self._backward_step(block, low, high, d_hidden, d_memory)
            self._from_hidden.add_gradient(d_recurrent, block.gates, self._hidden.index_select(0, block.parents))
            d_table.index_add_(0, block.slots, block.gates)
            if d_context is not None:
                d_context.index_add_(0, block.roots, block.gates)
        seen = self._moved(self._table.seen)
        d_words = torch.zeros_like(self._words)
        d_words[seen] = (d_table.to(dtype) @ self._table.product.weight).float()
        d_input = (d_table.T.to(dtype) @ self._words[seen].to(dtype)).float()
        d_start = None if self._inputs[4] is None else d_hidden[:roots]
        return d_words, d_input, d_recurrent, d_table.sum(0), d_start, d_context

    def _backward_step(self, block: _Block, low: int, high: int, d_hidden: Tensor, d_memory: Tensor) -> None:
        """Overwrites the gates' activations with the gradients of their inputs."""
        above, own = block.parents[low:high], slice(block.first + low, block.first + high)
        gates = block.gates[low:high]
        entry, forget, candidate, exit_ = gates.chunk(4, dim=1)
        squashed = self._memory[own].tanh()
        d_cell = _tanh_backward(d_hidden[own] * exit_, squashed).add_(d_memory[own])
        d_memory.index_add_(0, above, d_cell * forget)
        d_entry, d_candidate = d_cell * candidate, d_cell * entry
        _sigmoid_backward.grad_input(squashed.mul_(d_hidden[own]), exit_, grad_input=exit_)
        _sigmoid_backward.grad_input(d_entry, entry, grad_input=entry)
        _tanh_backward.grad_input(d_candidate, candidate, grad_input=candidate)
        _sigmoid_backward.grad_input(d_cell.mul_(self._memory.index_select(0, above)), forget, grad_input=forget)
        d_hidden.index_add_(0, above, self._from_hidden.transposed(gates))


def lstm_weights(lstm: Any, word_width: int) -> tuple[Tensor, Tensor, Tensor]:
    """The weights for the word's part of the input, those for the hidden state, and the summed bias."""
    return lstm.weight_ih_l0[:, :word_width], lstm.weight_hh_l0, lstm.bias_ih_l0 + lstm.bias_hh_l0


class _Hidden(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tree: PrefixLSTM, nodes: Tensor, *_inputs: Tensor | None) -> Tensor:
        context.tree, context.nodes = tree, nodes
        return tree._hidden.index_select(0, nodes)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *context.tree._backward(context.nodes, gradients[0])
