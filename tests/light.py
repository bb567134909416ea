"""The light run, which has no PyTorch and no browser. Whatever imports one of them is skipped, so no test is marked."""

import sys
from importlib.machinery import ModuleSpec

import pytest

HEAVY_PACKAGES = {
    *("torch", "transformers", "tokenizers", "safetensors", "accelerate", "peft", "huggingface_hub"),
    *("datasets", "trl", "gguf", "ray", "playwright"),
}


class SkippingImporter:
    """Finding a heavy package succeeds, since many libraries look for one that they never load. Loading it skips."""

    def find_spec(self, name, path=None, target=None):
        return ModuleSpec(name, self) if name in HEAVY_PACKAGES else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        pytest.skip(f"the light run has no {module.__name__}", allow_module_level=True)


def skip_heavy_imports():
    sys.meta_path.insert(0, SkippingImporter())
