"""Times plan sampling beside llama.cpp's `llama-server`, on the same prompts with the same grammar and N.

The prompts are those of `tree`, from a run that asks the model nothing else.
The server keeps its cache from one task to the next, as the engine does.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

END = "[End]"


def sampling_calls(command: list[str]) -> tuple[float, list[dict[str, Any]]]:
    """The run's time without loading, and its calls."""
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run([*command, "--out", folder, "--json"], check=True, stdout=subprocess.PIPE)
        episodes = [json.loads(path.read_text()) for path in sorted(Path(folder).glob("*/episodes/*.json"))]
    calls = [event for episode in episodes for event in episode["events"] if event.get("phase") == "sample"]
    return json.loads(result.stdout)["engine_seconds"], calls


def grammar(prompt: str) -> str:
    """The planner's grammar in GBNF, from the verbs and classes that its prompt lists."""

    def any_of(lists: list[str]) -> str:
        names = re.sub(r" \(.*?\)", "", ", ".join(lists)).split(", ")
        return "(" + " | ".join(json.dumps(name) for name in names) + ")"

    forms = re.findall(r"^Written (.*?): (.*)\.$", prompt, re.MULTILINE)
    steps = " | ".join(f'"[" {any_of([verbs])} "]"' + " object" * form.count("<") for form, verbs in forms)
    classes = any_of(re.findall(r"^(?:Rooms|Objects): (.*)$", prompt, re.MULTILINE))
    return f'root ::= (({steps}) "\\n")+ "{END}"\nobject ::= " <" {classes} "> (" [1-9] ")"'


def post(url: str, body: dict[str, Any]) -> list[dict[str, Any]]:
    """Waits while the server is still loading."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(120):
        try:
            with opener.open(url, json.dumps(body).encode()) as response:
                return list(json.load(response))
        except urllib.error.URLError as error:
            if getattr(error, "code", 503) != 503:
                raise
            time.sleep(1)
    raise SystemExit("the server has not come up")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="llama-server, from a native build")
    parser.add_argument("--gguf", required=True, help="the model as a bf16 GGUF file")
    parser.add_argument("--binary", default="target/release/tree-planner")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--tasks", default="--suite household --only *@flat --shard 0/4", help="arguments of eval")
    parser.add_argument("--samples", type=int, default=25)
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--flash-attention", default="off", help="the peer's setting")
    parser.add_argument("--port", type=int, default=8731)
    args = parser.parse_args()

    work = f"-n {args.samples} --max-tokens {args.max_tokens} --threads {args.threads} --parallel 1"
    method = f"--method best-first --weights environment --temperature 0.8 --top-p 0.95 {work} {args.tasks}"
    ours, calls = sampling_calls([args.binary, "eval", "--model", args.model, *method.split()])

    flags = f"-np {args.samples} -kvu -c 8192 -fa {args.flash_attention} -t {args.threads} -tb {args.threads}"
    command = [args.peer, "-m", args.gguf, "--host", "127.0.0.1", "--port", str(args.port), *flags.split()]
    url, theirs = f"http://127.0.0.1:{args.port}", 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            post(f"{url}/tokenize", {"content": ""})
            for call in calls:
                request = {
                    "prompt": call["prompt"],
                    "grammar": grammar(call["prompt"]),
                    "n_cmpl": args.samples,
                    "n_predict": args.max_tokens,
                    "samplers": ["temperature", "top_p"],
                    "temperature": 0.8,
                    "top_p": 0.95,
                    "stop": [END],
                    "cache_prompt": True,
                }
                start = time.perf_counter()
                replies = post(f"{url}/completion", request)
                seconds = time.perf_counter() - start
                theirs += seconds
                steps = sum(answer["text"].count("\n") for answer in call["answers"])
                their_steps = sum(reply["content"].count("\n") for reply in replies)
                print(f"{seconds:6.1f} s for {their_steps} steps, where ours had {steps}", flush=True)
        finally:
            server.terminate()
    print(f"{len(calls)} tasks: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
