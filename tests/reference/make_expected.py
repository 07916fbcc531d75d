"""Writes expected.json: what transformers computes in float32, for tests/real_models.rs.

Needs torch, transformers and 14 GB of memory. Run it from anywhere, with no arguments.
"""

import json
import random
from pathlib import Path

import torch
import transformers

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
THINGS = ["kettle", "blue mug", "torch", "ladder", "dictionary", "umbrella", "spare key", "radio", "blanket"]
PLACES = ["in the attic", "on the porch", "under the stairs", "behind the sofa", "in the shed", "by the window"]
CHAT = [{"role": "user", "content": "Where does milk belong?"}]
LONGER_CHAT = [
    {"role": "system", "content": "Answer briefly."},
    *CHAT,
    {"role": "assistant", "content": "In the fridge."},
    {"role": "user", "content": "And bread?"},
]


def diary(days: int) -> str:
    draw = random.Random(0).choice
    return "".join(f"On day {day} the {draw(THINGS)} was {draw(PLACES)}.\n" for day in range(1, days + 1))


def language_model(name: str, days: int) -> dict[str, object]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    # The engine has a fixed date in place of a clock.
    template = tokenizer.chat_template.replace('strftime_now("%d %B %Y")', '"26 July 2024"')
    settings = {"chat_template": template, "enable_thinking": False, "add_generation_prompt": True}
    chats = [tokenizer.apply_chat_template(chat, tokenize=False, **settings) for chat in (CHAT, LONGER_CHAT)]
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    cases = []
    for prompt, continuation in [
        ("To make tea, first", " fill the kettle with water and switch it on."),
        (chats[0], "Milk belongs in the fridge, at about 4 degrees.\n[PutIn] <milk> (1) <fridge> (1)"),
        (diary(days) + "Looking back,", " the umbrella was in the shed on day 12, and nobody found the spare key."),
    ]:
        start, ids = len(tokenizer.encode(prompt)), tokenizer.encode(prompt + continuation)
        logprobs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        tokens = [(tokenizer.decode(ids[i]), round(logprobs[i - 1, ids[i]].item(), 5)) for i in range(start, len(ids))]
        cases.append({"prompt": prompt, "prompt_tokens": start, "tokens": tokens})
    return {"chats": chats, "cases": cases}


def similarity(first: str, second: str) -> float:
    tokenizer = transformers.AutoTokenizer.from_pretrained(EMBEDDER)
    model = transformers.AutoModel.from_pretrained(EMBEDDER)
    a, b = (model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in (first, second))
    return round(float(torch.cosine_similarity(a, b)), 5)


if __name__ == "__main__":
    with torch.no_grad():
        expected = {
            "transformers": transformers.__version__,
            "smollm2-135m": language_model("HuggingFaceTB/SmolLM2-135M-Instruct", days=182),
            "smollm3-3b": language_model("HuggingFaceTB/SmolLM3-3B", days=40),
            "similarity": ["garbage bin", "trashcan", similarity("garbage bin", "trashcan")],
        }
    Path(__file__).with_name("expected.json").write_text(json.dumps(expected) + "\n")
