"""Checks the result of the README's first command, which comes as JSON on standard input."""

import json
import sys

result = json.load(sys.stdin)
print(result)
done = [step["action"] for step in result["steps"] if step["ok"]]
newspaper = [action for action in done if "<newspaper>" in action]
assert result["ending"] == "finished"
assert newspaper[-1] == "[PutIn] <newspaper> (1) <trashcan> (1)"
