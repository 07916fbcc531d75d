"""Times `tree-planner bench` beside llama.cpp's `llama-batched-bench` on the same work.

The peer runs at each of its settings, and the best counts. The runs take turns, so that a machine
whose speed drifts treats both alike. Needs Linux, for the memory figures, and nothing but Python.
"""

import argparse
import json
import os
import statistics
import subprocess
from dataclasses import dataclass


@dataclass
class Run:
    prefill: float
    decode: float
    peak_mb: float


def run(command: list[str], prefill: str, decode: str) -> Run:
    """Runs a command whose last line of JSON has the two times under the given keys."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        lines = [line for line in process.stdout or [] if line.startswith("{")]
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0 or not lines:
        raise SystemExit(f"this failed; run it to see why: {' '.join(command)}")
    times = json.loads(lines[-1])
    return Run(times[prefill], times[decode], usage.ru_maxrss * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="llama-batched-bench, from a native build")
    parser.add_argument("--gguf", required=True, help="the model as a bf16 GGUF file")
    parser.add_argument("--binary", default="target/release/tree-planner")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--options", default="", help="more arguments of `bench`, such as '--quantize int8'")
    parser.add_argument("--prompt-tokens", type=int, default=1000)
    parser.add_argument("--samples", type=int, default=25)
    parser.add_argument("--new-tokens", type=int, default=64)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--flash-attention", nargs="+", default=["off", "on"], help="the peer's settings to try")
    args = parser.parse_args()
    prompt, samples, new, threads = args.prompt_tokens, args.samples, args.new_tokens, args.threads

    work = f"--prompt-tokens {prompt} --samples {samples} --new-tokens {new} --threads {threads} --json {args.options}"
    commands = {
        "tree-planner": (
            [args.binary, "bench", "--model", args.model, *work.split()],
            "prefill_seconds",
            "decode_seconds",
        )
    }
    work = f"-c {max(4096, prompt + samples * new)} -b 2048 -ub 512 -npp {prompt} -ntg {new} -npl {samples} -pps -kvu"
    for setting in args.flash_attention:
        flags = f"{work} -t {threads} -tb {threads} -fa {setting} --output-format jsonl"
        commands[f"llama.cpp -fa {setting}"] = ([args.peer, "-m", args.gguf, *flags.split()], "t_pp", "t_tg")

    totals: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(args.rounds):
        for name, command in commands.items():
            result = run(*command)
            totals[name].append(result.prefill + result.decode)
            print(f"{name:18} {result.prefill:7.2f} + {result.decode:7.2f} s, peak {result.peak_mb:.0f} MB", flush=True)
    ours, *peers = (statistics.median(times) for times in totals.values())
    print(f"medians: {ours:.2f} s against {min(peers):.2f} s, {min(peers) / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
