"""Navigation in which an outside policy drives, and the planner takes over after a stall."""

import math
from typing import Dict, List, Tuple

from bridge import Exchange, Json

STOP, FORWARD, LEFT, RIGHT = range(4)
TURN = math.radians(15)
STRIDE = 0.25
# Entering a square of this many metres for the first time is progress.
CELL = 0.5
OPEN = 1.0
# Of one walk back.
MOST_STEPS = 20

BRIEFING = "I find my way through a building. A pilot steers, and I only step in when it gets stuck."
ADVANCE = [FORWARD] * 4


def moves(side_turns: int) -> Dict[str, Tuple[str, List[int]]]:
    """Recovery never stops the episode."""
    return {
        "ahead": ("go straight on", ADVANCE),
        "left": ("turn left and advance", [LEFT] * side_turns + ADVANCE),
        "right": ("turn right and advance", [RIGHT] * side_turns + ADVANCE),
        "around": ("turn around and advance", [LEFT] * 12 + ADVANCE),
    }


class Walker:
    """One episode of a simulator or a robot, with its policy. Nothing but `score` may depend on the goal."""

    instruction: str
    is_over: bool
    # How many turns lead to what `clearance` calls left and right.
    side_turns = 6

    def pose(self) -> Tuple[float, float, float]:
        """x and y in metres, and the heading in radians from x towards y, which is to the left."""
        raise NotImplementedError

    def clearance(self) -> Tuple[float, float, float]:
        """The free metres to the left, ahead and to the right."""
        raise NotImplementedError

    def proposal(self) -> int:
        """What the policy would do now."""
        raise NotImplementedError

    def step(self, action: int) -> None:
        """Acts, and tells the policy what was really done."""
        raise NotImplementedError

    def score(self) -> Json:
        """success, spl and ne."""
        raise NotImplementedError


def drive(walker: Walker, exchange: Exchange) -> None:
    offered = moves(walker.side_turns)
    visited = set()
    starts: List[Tuple[float, float]] = []

    def visit() -> None:
        visited.add((walker.pose()[0] // CELL, walker.pose()[1] // CELL))

    def step(action: int) -> None:
        if not walker.is_over:
            walker.step(action)
            visit()

    def walk_to(place: Tuple[float, float]) -> None:
        for _ in range(MOST_STEPS):
            x, y, heading = walker.pose()
            if math.hypot(place[0] - x, place[1] - y) < STRIDE:
                return
            turn = (math.atan2(place[1] - y, place[0] - x) - heading + math.pi) % (2 * math.pi) - math.pi
            step(FORWARD if abs(turn) < TURN else LEFT if turn > 0 else RIGHT)

    visit()
    while True:
        free = dict(zip(["left", "ahead", "right"], walker.clearance()))
        facts = [
            "The {} is {}.".format(name, "open" if free[side] > OPEN else "blocked")
            for side, name in [("left", "left"), ("right", "right"), ("ahead", "way ahead")]
        ]
        menu = [{"id": name, "text": text, "gathers": name != "ahead"} for name, (text, _) in offered.items()]
        menu += [{"id": "widest", "text": "head for the widest opening"}, {"id": "pilot", "text": "hand back"}]
        state = {"goal": walker.instruction, "facts": facts, "menu": menu, "proposal": "pilot"}
        request = exchange(dict(state, milestones=len(visited), over=walker.is_over, score=walker.score()))
        starts.append(walker.pose()[:2])
        if request["type"] == "return":
            walk_to(starts[request["step"]])
        elif request["id"] == "pilot":
            step(walker.proposal())
        else:
            move = max(free, key=lambda side: free[side]) if request["id"] == "widest" else request["id"]
            for action in offered[move][1]:
                step(action)
