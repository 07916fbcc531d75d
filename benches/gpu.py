"""The whole check of a GPU, from a prebuilt binary and with no download.

In order: `doctor`; compute-sanitizer on small cases; log-probabilities against transformers on a tiny model that is
made on the spot; and timings beside transformers at its best. Needs torch and transformers. It stops at a wrong result.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SHAPES = tomllib.loads((Path(__file__).parent.parent / "models/shapes.toml").read_text())


def run(command: list[str]) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(subprocess.run([*command, "--json"], stdout=subprocess.PIPE, check=True).stdout)
    return result


def sanitize(binary: str) -> None:
    if not shutil.which("compute-sanitizer"):
        print("compute-sanitizer: NOT RUN, as it is not on the path")
        return
    for tool in ["memcheck", "racecheck"]:
        work = "bench --device cuda --model random:tiny --prompt-tokens 1100 --samples 5 --new-tokens 4 --kv-cache-mb 8"
        subprocess.run(
            ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", binary, *work.split()], check=True
        )


def make(shape: str, device: str, **changes: object) -> transformers.PreTrainedModel:
    settings = {**SHAPES[shape], **changes}
    dtype = getattr(torch, settings.pop("dtype"))
    config = transformers.AutoConfig.for_model(**settings)
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype, attn_implementation="sdpa").eval()


def compare(binary: str, device: str) -> None:
    """A token is a byte, so the prompt spans several blocks of keys."""
    tokenizer = Tokenizer(
        models.BPE({piece: id for id, piece in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, [])
    )
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    prompt, choices = "Walk to the table and take the cup. " * 9, ["Put it down", "Put it back", "Drink"]
    for dtype, head_dim, tolerance in [("float16", 128, 0.02), ("bfloat16", 64, 0.1)]:
        torch.manual_seed(0)
        model = make("tiny", "cpu", dtype=dtype, head_dim=head_dim, initializer_range=0.1)
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            tokenizer.save(f"{folder}/tokenizer.json")
            Path(folder, "prompt.txt").write_text(prompt)
            work = ["score", "--device", device, "--model", folder, "--prompt-file", f"{folder}/prompt.txt"]
            ours = run([binary, *work, "--choice", *choices])["choices"]
        for choice, scored in zip(choices, ours, strict=True):
            ids = torch.tensor([tokenizer.encode(prompt + choice).ids])
            logprobs = model.float()(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])
            error = abs(logprobs[-len(choice) :].sum().item() - scored["logprob"]) / len(choice)
            print(f"{dtype}, heads of {head_dim}: off by {error:.4f} a token")
            if not error < tolerance:
                raise SystemExit("that is too much")


def peer(shape: str, device: str, prompt: int, samples: int, new: int) -> float:
    """Seconds for transformers with the prompt computed once, a static cache and SDPA, after a warm-up."""
    model = make(shape, device)
    for steps in [2, new]:
        cache = transformers.StaticCache(config=model.config, max_cache_len=prompt + new)
        ids, start = torch.randint(1000, (1, prompt), device=device), time.perf_counter()
        for index, layer in enumerate(model(ids, logits_to_keep=1).past_key_values.layers):
            cache.update(*(part.expand(samples, -1, -1, -1) for part in (layer.keys, layer.values)), index)
        ids = torch.arange(samples, device=device)[:, None]
        for _ in range(steps):
            ids = model(ids, past_key_values=cache).logits.argmax(-1)
        ids.cpu()
        seconds = time.perf_counter() - start
        del cache
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/tree-planner")
    parser.add_argument("--device", default="cuda", help="cpu tries the script itself")
    parser.add_argument("--shapes", nargs="+", default=["llama-2-7b", "llama-2-13b", "llama-3.1-8b"])
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    subprocess.run([args.binary, "doctor", "--device", args.device], check=True)
    if args.device != "cpu":
        sanitize(args.binary)
    compare(args.binary, args.device)
    for shape in args.shapes:
        work = f"bench --device {args.device} --model random:{shape} --prompt-tokens 2000 --samples 50 --new-tokens 100"
        ours = run([args.binary, *work.split(), "--warm-up", "--kv-cache-mb", "6000" if "13b" in shape else "4096"])
        total = ours["prefill_seconds"] + ours["decode_seconds"]
        print(
            f"{shape}: prefill {1000 * ours['prefill_seconds']:.1f} ms, a pass {10 * ours['decode_seconds']:.2f} ms,",
            f"scoring {1000 * ours['score_seconds']:.1f} ms, in all {total:.2f} s,",
            f"{(ours['device_bytes'] or 0) / 1e9:.1f} GB on the card",
            flush=True,
        )
        try:
            theirs = peer(shape, args.device, 2000, 50, 100)
            print(f"{shape}: transformers {theirs:.2f} s, which is {theirs / total:.1f} times as long", flush=True)
        except torch.OutOfMemoryError:
            print(f"{shape}: transformers cannot hold 50 copies of the prompt on this card")
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
