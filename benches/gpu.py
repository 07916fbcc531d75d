"""The whole check of a GPU, from a prebuilt binary and with no download.

In order: `doctor`; scores and samples against transformers, on four layers of each shape that are made on the spot;
timings beside transformers; and compute-sanitizer. Needs torch and transformers. It stops at a wrong result.
"""

import argparse
import json
import shutil
import string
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
STEPS = ["doctor", "compare", "time", "peer", "sanitize"]
# A token is a byte, so the prompt spans many blocks of keys.
PROMPT = "Walk to the table and take the cup. " * 25
CHOICES = ["Put it down", "Put it back", "Drink"]
TEMPERATURE, TOP_P, LETTERS = 0.8, 0.7, 24
# Of one token's log-probability.
TOLERANCES = {"float16": 0.005, "bfloat16": 0.03, "int8": 0.1}
PROMPT_TOKENS, SAMPLES, NEW_TOKENS = 2000, 50, 100


def run(command: list[str]) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(subprocess.run([*command, "--json"], stdout=subprocess.PIPE, check=True).stdout)
    return result


def make(shape: str, device: str, **changes: object) -> transformers.PreTrainedModel:
    settings = {**SHAPES[shape], **changes}
    dtype = getattr(torch, settings.pop("dtype"))
    config = transformers.AutoConfig.for_model(**settings)
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype, attn_implementation="sdpa").eval()


def byte_tokenizer() -> Tokenizer:
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({piece: id for id, piece in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def logits(model: transformers.PreTrainedModel, text: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits at each token of a text that follows the prompt, and those tokens as a column."""
    ids = torch.tensor(byte_tokenizer().encode(PROMPT + text).ids, device=model.device)
    return model(ids[None]).logits[0, len(PROMPT) - 1 : -1], ids[len(PROMPT) :, None]


def score_error(model: transformers.PreTrainedModel, choice: dict[str, Any]) -> float:
    rows, tokens = logits(model, choice["text"])
    return float(abs(rows.log_softmax(-1).gather(1, tokens).sum() - choice["logprob"]) / len(tokens))


def sample_error(model: transformers.PreTrainedModel, sample: dict[str, Any], tolerance: float) -> float:
    """Also refuses a token that top-p should have cut."""
    rows, tokens = logits(model, sample["text"])
    mask = torch.full_like(rows, -torch.inf)
    mask[:, byte_tokenizer().encode(string.ascii_lowercase).ids] = 0
    shares = ((rows + mask) / TEMPERATURE).softmax(-1)
    clearly_likelier = rows > rows.gather(1, tokens) + 10 * tolerance
    if len(tokens) != LETTERS or (shares * clearly_likelier).sum(-1).max() > TOP_P + tolerance:
        raise SystemExit(f"{sample['text']} should not have been drawn")
    return float(abs((rows + mask).log_softmax(-1).gather(1, tokens).sum() - sample["logprob"]) / len(tokens))


def compare(binary: str, device: str, shape: str) -> None:
    """Scoring is one long pass. Sampling replays graphs on the changing work lists of 50 branches."""
    torch.manual_seed(0)
    special = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": None}
    model = make(shape, device, num_hidden_layers=4, vocab_size=256, **special)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        model.float()
        byte_tokenizer().save(f"{folder}/tokenizer.json")
        Path(folder, "prompt.txt").write_text(PROMPT)
        for weights, quantize in [(SHAPES[shape]["dtype"], "none"), ("int8", "int8")]:
            common = f"--device {device} --model {folder} --prompt-file {folder}/prompt.txt --quantize {quantize}"
            sampling = f"-n {SAMPLES} --temperature {TEMPERATURE} --top-p {TOP_P} --grammar [a-z]{{{LETTERS}}}"
            choices = run([binary, "score", *common.split(), "--choice", *CHOICES])["choices"]
            samples = run([binary, "sample", *common.split(), *sampling.split()])["samples"]
            tolerance = TOLERANCES[weights]
            scored = max(score_error(model, choice) for choice in choices)
            sampled = max(sample_error(model, sample, tolerance) for sample in samples)
            print(f"{shape}, {weights}: scores off by {scored:.4f} a token, samples by {sampled:.4f}", flush=True)
            if not (scored < tolerance and sampled < tolerance):
                raise SystemExit("that is too much")


def time_ours(binary: str, device: str, shape: str) -> None:
    work = f"--prompt-tokens {PROMPT_TOKENS} --samples {SAMPLES} --new-tokens {NEW_TOKENS} --warm-up"
    ours = run([binary, "bench", "--device", device, "--model", f"random:{shape}", *work.split()])
    print(
        f"{shape}: prefill {1000 * ours['prefill_seconds']:.1f} ms,",
        f"a pass {1000 * ours['decode_seconds'] / NEW_TOKENS:.2f} ms,",
        f"scoring {1000 * ours['score_seconds']:.1f} ms,",
        f"prefill and passes {ours['prefill_seconds'] + ours['decode_seconds']:.3f} s",
        flush=True,
    )


def peer_seconds(model: transformers.PreTrainedModel, steps: int) -> float:
    """With the prompt computed once, a static cache and SDPA."""
    cache = transformers.StaticCache(config=model.config, max_cache_len=PROMPT_TOKENS + NEW_TOKENS)
    ids = torch.randint(1000, (1, PROMPT_TOKENS), device=model.device)
    start = time.perf_counter()
    for index, layer in enumerate(model(ids, logits_to_keep=1).past_key_values.layers):
        cache.update(*(part.expand(SAMPLES, -1, -1, -1) for part in (layer.keys, layer.values)), index)
    ids = torch.arange(SAMPLES, device=model.device)[:, None]
    for _ in range(steps):
        ids = model(ids, past_key_values=cache).logits.argmax(-1)
    ids.cpu()
    return time.perf_counter() - start


def time_peer(device: str, shape: str) -> None:
    try:
        model = make(shape, device)
        peer_seconds(model, steps=2)
        print(f"{shape}: transformers, prefill and passes {peer_seconds(model, NEW_TOKENS):.3f} s", flush=True)
    except torch.OutOfMemoryError:
        print(f"{shape}: transformers cannot hold {SAMPLES} copies of the prompt on this card")


def sanitize(binary: str) -> None:
    if not shutil.which("compute-sanitizer"):
        print("compute-sanitizer: NOT RUN, as it is not on the path")
        return
    # cuBLAS's races are not ours to judge.
    ours = ["--kernel-name", "regex=attend_|merge_splits|rms_norm|gated_silu|rotate_and_store|copy_rows|read_out"]
    work = "bench --device cuda --model random:tiny --prompt-tokens 1100 --samples 5 --new-tokens 4 --kv-cache-mb 8"
    for tool in [["memcheck"], ["racecheck", *ours]]:
        command = ["compute-sanitizer", "--tool", *tool, "--error-exitcode", "1", binary, *work.split()]
        subprocess.run(command, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/tree-planner")
    parser.add_argument("--device", default="cuda", help="cpu tries the script itself")
    parser.add_argument("--shapes", nargs="+", default=[shape for shape in SHAPES if shape != "tiny"])
    parser.add_argument("--steps", nargs="+", default=STEPS, choices=STEPS)
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    if "doctor" in args.steps:
        subprocess.run([args.binary, "doctor", "--device", args.device], check=True)
    for shape in args.shapes:
        if "compare" in args.steps:
            compare(args.binary, args.device, shape)
        torch.cuda.empty_cache()
        if "time" in args.steps:
            time_ours(args.binary, args.device, shape)
        if "peer" in args.steps:
            time_peer(args.device, shape)
        torch.cuda.empty_cache()
    if "sanitize" in args.steps and args.device != "cpu":
        sanitize(args.binary)


if __name__ == "__main__":
    main()
