"""How replies are decoded."""

from dataclasses import dataclass

from evenhand.errors import EvenhandError, check_range


@dataclass(frozen=True)
class Decoding:
    temperature: float = 0.0
    """0 is greedy."""
    top_p: float = 1.0
    samples: int = 1
    seed: int = 0
    max_new_tokens: int = 128
    batch_size: int = 128

    def __post_init__(self) -> None:
        check_range("--temperature", self.temperature, 0)
        check_range("--top-p", self.top_p, 0, 1)
        check_range("--samples", self.samples, 1)
        check_range("--seed", self.seed, 0)
        check_range("--max-new-tokens", self.max_new_tokens, 1)
        check_range("--batch-size", self.batch_size, 1)
        if self.temperature == 0 and (self.samples > 1 or self.top_p < 1):
            raise EvenhandError("--samples and --top-p need sampling. Give a --temperature above 0.")
