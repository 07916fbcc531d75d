"""Writes families.json: what transformers computes on a tiny model of each family, for tests/families.rs.

No weights are stored. They follow from a formula that tests/support/tiny.rs has too.
Needs torch and transformers. Run it from anywhere, with no arguments.
"""

import json
from pathlib import Path

import torch
import transformers

# The tiny tokenizer gives each of these characters a token, whose id is its code less 32.
PROMPT = "".join(chr(35 + (7 * i * i + i) % 56) for i in range(150))
CHOICE = "PLAN"
SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 300,
    "max_position_embeddings": 512,
}
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
FAMILIES: dict[str, tuple[str, dict[str, object]]] = {
    "llama-2": ("llama", {"num_key_value_heads": 4}),
    "llama-2, stretched": ("llama", {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 4.0}}),
    "llama-3": ("llama", {"rope_parameters": {"rope_type": "llama3", "rope_theta": 5e5, **LLAMA3}}),
    "mistral": ("mistral", {"sliding_window": 40}),
    "qwen2.5": ("qwen2", {"tie_word_embeddings": True, "sliding_window": 40}),
    "qwen2.5, sliding": ("qwen2", {"use_sliding_window": True, "sliding_window": 40, "max_window_layers": 1}),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "smollm3": ("smollm3", {"num_hidden_layers": 4, "pad_token_id": None, "bos_token_id": 1, "eos_token_id": 2}),
}


def weight(name: str, index: int) -> float:
    """A multiple of 1/128, which bf16 holds exactly."""
    mixed = (sum(place * byte for place, byte in enumerate(name.encode(), 1)) * 65537 + index) % 2**32
    for _ in range(2):
        mixed = (mixed ^ mixed >> 16) * 0x45D9F3B % 2**32
    return ((mixed >> 16) % 97 - 48) / 128 + ("norm" in name)


def family(model_type: str, changes: dict[str, object]) -> dict[str, object]:
    config = transformers.AutoConfig.for_model(model_type, **(SHAPE | changes))
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    for name, tensor in model.named_parameters():
        tensor.copy_(torch.tensor([weight(name, i) for i in range(tensor.numel())]).view(tensor.shape))
    ids = [ord(letter) - 32 for letter in PROMPT + CHOICE]
    logprobs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    return {
        "config": json.loads(config.to_json_string()),
        "shapes": {name: list(tensor.shape) for name, tensor in model.named_parameters()},
        "logprob": round(sum(logprobs[i - 1, ids[i]].item() for i in range(len(PROMPT), len(ids))), 5),
    }


if __name__ == "__main__":
    with torch.no_grad():
        families = {name: family(*settings) for name, settings in FAMILIES.items()}
    expected = {"transformers": transformers.__version__, "prompt": PROMPT, "choice": CHOICE, "families": families}
    Path(__file__).with_name("families.json").write_text(json.dumps(expected) + "\n")
