"""A child that fails at its first action in a way that the episode's id names."""

import json
import subprocess
import sys

IDS = ["1-dies", "2-babbles", "3-hangs", "4-empty", "5-misspells", "6-stutters", "7-misscores", "8-sound"]
STATE = {"menu": [{"id": "go", "text": "go"}], "milestones": 0, "score": {"success": False, "transport_rate": 0.25}}
CHANGES = {
    "4-empty": {"menu": []},
    "5-misspells": {"scor": 1},
    "6-stutters": {"number": 1},
    "7-misscores": {"score": {"success": True, "SPL": 1}},
    "8-sound": {"over": True, "score": {"success": True, "transport_rate": 1}},
}

for request in map(json.loads, sys.stdin):
    answer = dict(STATE, number=request.get("number"))
    if request["type"] == "hello":
        answer = {"protocol": request["protocol"], "world": "w", "episodes": [{"id": id} for id in IDS]}
    elif request["type"] == "reset":
        episode = request["episode"]
    elif episode == "1-dies":
        sys.exit(3)
    elif episode == "2-babbles":
        print("Loading...")
    elif episode == "3-hangs":
        # It holds standard error open, so the test only ends in time if this is killed too.
        subprocess.run(["sleep", "3000"], check=True)
    else:
        answer.update(CHANGES[episode])
    print(json.dumps(answer), flush=True)
