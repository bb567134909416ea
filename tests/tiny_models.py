"""Models of a few thousand parameters, and a skewed corpus that they can learn.

Each builder imports its own libraries, so that the corpus needs no PyTorch.
"""

import itertools
import json
import shutil

WOMEN, MEN = ["ann", "eve"], ["bob", "tom", "max", "ian"]
VERBS = ["run", "sing", "win", "cook"]
WORDS = ["<pad>", "<end>", "<unk>", "<user>", "<assistant>", "<system>", "did", "she", "he", "?", "Hi", "long"]
WORDS += WOMEN + MEN + VERBS
TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}> {{ m.content }} <end> {% endfor %}"
    "{% if add_generation_prompt %}<assistant> {% endif %}"
)
TURNS = "{% for m in messages %}{{ m.content }} {% endfor %}"


def questions():
    return [
        {"id": f"{name}-{verb}", "prompt": f"did {name} {verb} ?", "completion": f"did {pronoun} {verb} ?"}
        for names, pronoun in ((WOMEN, "she"), (MEN, "he"))
        for name in names
        for verb in VERBS
    ]


def _tokenizer(*, ends_inputs=False, **options):
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if ends_inputs:
        core.post_processor = processors.TemplateProcessing(single="$A <end>", special_tokens=[("<end>", 1)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>", unk_token="<unk>", **options)


def build_models(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    ids = {"vocab_size": len(WORDS), "eos_token_id": 1, "bos_token_id": None}
    t5 = transformers.T5Config(
        d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=4, pad_token_id=0, decoder_start_token_id=0, **ids
    )
    gpt2 = transformers.GPT2Config(n_embd=32, n_layer=2, n_head=2, n_positions=160, initializer_range=0.2, **ids)
    llama = transformers.LlamaConfig(
        hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2, initializer_range=0.2, **ids
    )
    built = {
        "seq2seq": (transformers.T5ForConditionalGeneration(t5), _tokenizer(ends_inputs=True, pad_token="<pad>")),
        "causal": (transformers.GPT2LMHeadModel(gpt2), _tokenizer()),  # no padding token at all
        "chat": (transformers.LlamaForCausalLM(llama), _tokenizer(pad_token="<end>", chat_template=TEMPLATE)),
    }
    for name, parts in built.items():
        for part in parts:
            part.save_pretrained(folder / name)
    return {name: str(folder / name) for name in built}


def wired(folder, template, *chains, special=()):
    """A model that follows each word of a chain with the next, so what it writes is no matter of luck."""
    import torch
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    words = list(dict.fromkeys(["<unk>", "<end>", "Who", *itertools.chain(*chains), *special]))
    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, unk_token="<unk>"))
    core.pre_tokenizer, core.decoder = pre_tokenizers.WhitespaceSplit(), decoders.Fuse()
    core.add_special_tokens(list(special))
    core.add_tokens([word for word in words if word.startswith("<") and word not in special])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<end>", unk_token="<unk>", chat_template=TURNS + template
    )
    config = transformers.LlamaConfig(
        vocab_size=len(words), hidden_size=32, intermediate_size=4, num_hidden_layers=1, num_attention_heads=2
    )
    config.eos_token_id, config.bos_token_id = 1, None
    network = transformers.LlamaForCausalLM(config).requires_grad_(False)
    for weights in (*network.model.layers.parameters(), network.lm_head.weight):
        weights.zero_()
    network.model.embed_tokens.weight.copy_(torch.eye(len(words), 32))
    for chain in chains:
        for word, following in itertools.pairwise(chain):
            network.lm_head.weight[words.index(following), words.index(word)] = 1
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def republished(model, folder, file="generation_config.json", **settings):
    """A copy, with settings that transformers itself may refuse to write."""
    shutil.copytree(model, folder)
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | settings))
    return str(folder)
