"""An invented navigation world: a fence stands between the start and the goal, and the pilot walks straight into it.

tree-planner evolve --suite adapters/yard.toml --quick --out runs/yard-archive
tree-planner eval --suite adapters/yard.toml --method driver,qd --archive runs/yard-archive --out runs/yard
"""

import math
import random
from typing import Tuple

from bridge import Json, serve
from navigation import BRIEFING, FORWARD, LEFT, RIGHT, STOP, STRIDE, TURN, Walker, drive

MOST_STEPS = 200
FENCE_X = 2.6


class Yard(Walker):
    """The pilot has a compass that points at the goal, which the planner never sees."""

    instruction = "Cross the yard."

    def __init__(self, episode: str) -> None:
        draw = random.Random(episode).uniform
        self.fence, self.goal = (draw(-2.5, -0.3), draw(0.3, 2.5)), (draw(6, 8), 0.0)
        self.x = self.y = self.heading = self.walked = 0.0
        self.steps, self.stopped, self.is_over = 0, False, False

    def pose(self) -> Tuple[float, float, float]:
        return self.x, self.y, self.heading

    def free(self, angle: float) -> float:
        way = (FENCE_X - self.x) / (math.cos(angle) or 1e-9)
        hits = way > 0 and self.fence[0] < self.y + way * math.sin(angle) < self.fence[1]
        return way if hits else math.inf

    def clearance(self) -> Tuple[float, float, float]:
        return self.free(self.heading + math.pi / 2), self.free(self.heading), self.free(self.heading - math.pi / 2)

    def left_to_go(self, x: float, y: float) -> float:
        """On foot, round the fence where it is in the way."""
        direct = math.hypot(self.goal[0] - x, self.goal[1] - y)
        if x > FENCE_X or not self.fence[0] < y * (self.goal[0] - FENCE_X) / (self.goal[0] - x) < self.fence[1]:
            return direct
        return min(math.hypot(FENCE_X - x, end - y) + math.hypot(self.goal[0] - FENCE_X, end) for end in self.fence)

    def proposal(self) -> int:
        if math.hypot(self.goal[0] - self.x, self.goal[1] - self.y) < 0.5:
            return STOP
        bearing = math.atan2(self.goal[1] - self.y, self.goal[0] - self.x)
        turn = (bearing - self.heading + math.pi) % (2 * math.pi) - math.pi
        return FORWARD if abs(turn) < TURN else LEFT if turn > 0 else RIGHT

    def step(self, action: int) -> None:
        if action == FORWARD and self.free(self.heading) > STRIDE:
            self.x, self.y = self.x + STRIDE * math.cos(self.heading), self.y + STRIDE * math.sin(self.heading)
            self.walked += STRIDE
        self.heading += {LEFT: TURN, RIGHT: -TURN}.get(action, 0)
        self.steps, self.stopped = self.steps + 1, action == STOP
        self.is_over = self.stopped or self.steps >= MOST_STEPS

    def score(self) -> Json:
        error, shortest = self.left_to_go(self.x, self.y), self.left_to_go(0, 0)
        success = self.stopped and error < 3
        return {"success": success, "spl": success * shortest / max(shortest, self.walked), "ne": error}


if __name__ == "__main__":
    episodes = [{"id": f"{split}-{n}", "split": split} for split in ["test", "train"] for n in range(12)]
    serve("navigation", BRIEFING, episodes, lambda reset, exchange: drive(Yard(reset["episode"]), exchange))
