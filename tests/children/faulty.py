"""A child that fails at its first action in a way that the episode's id names."""

import json
import sys
import time

IDS = ["1-dies", "2-babbles", "3-hangs", "4-empty", "5-misspells", "6-sound"]
STATE = {"menu": [{"id": "go", "text": "go"}], "milestones": 0, "score": {"success": False, "transport_rate": 0.25}}
ANSWERS = {
    "2-babbles": "Loading...",
    "4-empty": json.dumps(dict(STATE, menu=[])),
    "5-misspells": json.dumps(dict(STATE, scor=1)),
    "6-sound": json.dumps(dict(STATE, over=True, score={"success": True, "transport_rate": 1})),
}

for request in map(json.loads, sys.stdin):
    if request["type"] == "hello":
        answer = json.dumps({"protocol": request["protocol"], "world": "w", "episodes": [{"id": id} for id in IDS]})
    elif request["type"] == "reset":
        episode, answer = request["episode"], json.dumps(STATE)
    elif episode == "1-dies":
        sys.exit(3)
    elif episode == "3-hangs":
        time.sleep(600)
    else:
        answer = ANSWERS[episode]
    print(answer, flush=True)
