"""A child that starts simulators in every way, and then crashes, exits or stays busy, as its argument says."""

import json
import signal
import subprocess
import sys
import time

SIMULATOR = "sleep 120; echo survived >&2"

for request in map(json.loads, sys.stdin):
    if request["type"] == "hello":
        answer = {"protocol": request["protocol"], "world": "w", "episodes": [{"id": "a"}]}
        print(json.dumps(answer), flush=True)
        continue
    for script, options in [
        (SIMULATOR, {}),
        (SIMULATOR, {"start_new_session": True}),
        (SIMULATOR, {"env": {}}),
        (f"({SIMULATOR}) &", {}),
    ]:
        subprocess.Popen(["/bin/sh", "-c", script], stdin=subprocess.DEVNULL, **options)
    if sys.argv[1] == "crash":
        sys.exit(3)
    if sys.argv[1] == "busy":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        print("busy", file=sys.stderr, flush=True)
        time.sleep(120)
        sys.exit("survived")
    answer = {"number": request["number"], "milestones": 0, "over": True, "score": {"success": True}}
    print(json.dumps(answer), flush=True)
