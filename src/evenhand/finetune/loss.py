"""The weighted loss on replies."""

import inspect
from collections.abc import Iterator, Sequence

import torch
from torch.nn import functional

from evenhand.finetune.examples import IGNORED, Example
from evenhand.models.batching import by_length
from evenhand.models.device import Hardware
from evenhand.models.language import LanguageModel, pad

_TOKENS_PER_PASS = 4096


def partial_losses(model: LanguageModel, examples: Sequence[Example], hardware: Hardware) -> Iterator[torch.Tensor]:
    """Σ weight × the reply's negative log-likelihood, in parts that each fit in memory."""
    for indices in by_length([example.size for example in examples], most_tokens=_TOKENS_PER_PASS):
        yield _loss(model, [examples[index] for index in indices], hardware)


def _loss(model: LanguageModel, examples: Sequence[Example], hardware: Hardware) -> torch.Tensor:
    network, device = model.network, hardware.device
    inputs: dict[str, object] = {
        name: tensor.to(device) for name, tensor in model.padded([e.inputs for e in examples]).items()
    }
    targets = pad([example.targets for example in examples], IGNORED)
    if model.causal:
        targets = functional.pad(targets[:, 1:], (0, 1), value=IGNORED)
        if "logits_to_keep" in inspect.signature(network.forward).parameters:
            # The output layer is a small model's largest, and the prompts do not need it.
            targets = targets[:, int((targets != IGNORED).any(0).int().argmax()) :]
            inputs["logits_to_keep"] = targets.shape[1]
    elif hasattr(network, "prepare_decoder_input_ids_from_labels"):
        inputs["decoder_input_ids"] = network.prepare_decoder_input_ids_from_labels(targets).to(device)
    else:
        inputs["labels"] = targets.to(device)  # such models shift the labels themselves
    with hardware.autocast():
        logits = network(**inputs, use_cache=False).logits
    losses = functional.cross_entropy(
        logits.flatten(0, 1).float(), targets.flatten().to(device), ignore_index=IGNORED, reduction="none"
    )
    weights = torch.tensor([example.weight for example in examples], device=device)
    return losses.view(targets.shape).sum(1) @ weights


def weighted_tokens(examples: Sequence[Example]) -> float:
    return sum(example.weight * example.target_count for example in examples)


@torch.inference_mode()
def mean_loss(model: LanguageModel, examples: Sequence[Example], hardware: Hardware) -> float:
    return sum(float(loss) for loss in partial_losses(model, examples, hardware)) / weighted_tokens(examples)
