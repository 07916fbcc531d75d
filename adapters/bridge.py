"""The child's end of tree-planner's bridge (docs/bridge.md). It runs on Python 3.6 and later."""

import json
import os
import sys
from typing import Any, Callable, Dict, List

Json = Dict[str, Any]
# Sends a state, and returns the planner's next request in this episode.
Exchange = Callable[[Json], Json]


class _Ended(BaseException):
    """The planner has left the episode. It is no Exception, so that a simulator's own handlers let it pass."""


def connect() -> Callable[[Json], None]:
    """Keeps standard output for the protocol, and sends all that is printed from now on to standard error."""
    sys.stdout.flush()
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)

    def send(message: Json) -> None:
        # NumPy's numbers and arrays have `tolist`.
        print(json.dumps(message, default=lambda value: value.tolist()), file=channel, flush=True)

    return send


send = connect()


def receive() -> Json:
    line = sys.stdin.buffer.readline()
    request: Json = json.loads(line.decode()) if line else {"type": "close"}
    return request


def serve(world: str, briefing: str, episodes: List[Json], play: Callable[[Json, Exchange], None]) -> None:
    """Calls `play` with each reset. It loops over `exchange`, which leaves by an exception when the episode is done."""

    receive()
    send({"protocol": "tree-planner-bridge/1", "world": world, "briefing": briefing, "episodes": episodes})
    request = receive()

    def exchange(state: Json) -> Json:
        nonlocal request
        send(dict(state, number=request["number"]))
        request = receive()
        if request["type"] in ("reset", "close"):
            raise _Ended
        return request

    while request["type"] == "reset":
        try:
            play(request, exchange)
        except _Ended:
            continue
        raise RuntimeError("play must go on calling exchange, with over set once the episode has ended")
