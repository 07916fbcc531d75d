"""Stands in for TDW-MAT's gym and CoELA's agent: two rooms and one apple, and each plan takes 100 frames."""

import os
from pathlib import Path
from types import SimpleNamespace

KITCHEN, BEDROOM = "<Kitchen> (1000)", "<Bedroom> (2000)"
EMPTY = {"id": None, "type": None, "name": None, "contained": [None] * 3, "contained_name": [None] * 3}
print("The real ones print freely too")


# A test can ask for a refused grasp, or for an exception with this text from the agent.
MISHAP = os.environ.get("MISHAP")


def might_fail_launch(launch, port=None):
    Path("killed").write_text(f"every build on port {port}")
    return launch()


class TDW:
    def __init__(self, port, **_):
        Path(f"action{port}.log").write_text("")
        self.controller = SimpleNamespace(communicate=print)

    def observe(self):
        valid = MISHAP != "refusal" or self.clock != 100
        held = [self.hand, EMPTY]
        return {"0": {"agent": [0, 0, 0], "held_objects": held, "current_frames": self.clock, "valid": valid}}

    def reset(self, **_):
        might_fail_launch(lambda: None, port=self.port)
        Path(self.data_prefix, "5a_0_0_metadata.json").write_text("rewritten")
        self.hand, self.clock, self.delivered = EMPTY, 0, 0
        info = {"goal_description": {"apple": 1}, "rooms_name": [KITCHEN, BEDROOM], "agent_colors": {0: None}}
        return self.observe(), info, [{"center_of_room": lambda room: [9 if room == BEDROOM else 2, 0, 0]}]

    def step(self, actions):
        self.clock += 100
        if actions["0"].startswith("go grasp") and actions["0"].endswith(" (7)"):
            self.hand = dict(EMPTY, id=7, type=0, name="apple")
        self.delivered = int(actions["0"].startswith("transport"))
        return self.observe(), 0, self.delivered == 1, {}

    def check_goal(self):
        return self.delivered, 1, self.delivered == 1


class lm_agent:
    def __init__(self, *_):
        from LLM.LLM import LLM

        LLM("any", "arguments").reset(None, None)

    def reset(self, **_):
        self.current_room, self.rooms_explored, self.satisfied = KITCHEN, {KITCHEN: "part"}, []
        self.object_per_room = {room: {0: [], 1: [], 2: []} for room in (KITCHEN, BEDROOM)}
        self.object_per_room[KITCHEN][0].append({"id": 7, "name": "apple", "position": [1, 0, 0]})

    def act(self, obs):
        self.obs = obs
        if MISHAP not in (None, "refusal"):
            raise AssertionError(MISHAP)
        plan, _ = self.LLM_plan()
        words = plan.split(" ")
        if plan.startswith("go grasp"):
            self.object_per_room[KITCHEN][0].clear()
        elif plan.startswith("go to"):
            self.current_room = " ".join(words[2:4])
            self.object_per_room[BEDROOM][2] = [{"id": 9, "name": "bed", "position": [9, 0, 0]}]
        elif plan.startswith("explore"):
            self.rooms_explored[" ".join(words[-2:])] = "all"
        return plan
