"""The real TDW-MAT gym. It has never run against Unity.

CoELA's own agent maps the house and carries out each action; only its decisions are the planner's. See tdw_mat.toml.
"""

import argparse
import json
import logging
import math
import os
import re
import shutil
import socket
import sys
import tempfile
import types
from typing import Any, Dict, List, Optional, Set, Tuple

from bridge import Exchange, Json, serve

SPLITS = ["test", "train"]
KINDS = ["target", "container", "bed"]
FRAMES_A_METRE = 30
# How CoELA's agent gives up, after refused grasps or after plans that lead nowhere. Any other exception is a crash.
GIVE_UPS = ["invalid action for 10 times", "retrying LM_plan too many times"]


def room_id(label: str) -> int:
    return int(re.findall(r"\d+", label)[-1])


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def open_gym(workplace: str, port: int) -> Any:
    """A gym that ends no process but its own build, and writes only into the workplace."""
    import tdw_gym

    # Upstream's launcher first kills every build whose command line matches the port.
    tdw_gym.might_fail_launch = lambda launch, port=None: launch()
    # A reset rewrites the episode's metadata file.
    for split in SPLITS:
        shutil.copytree(f"dataset/dataset_{split}", os.path.join(workplace, split))
    # The gym opens its log in the working folder.
    checkout = os.getcwd()
    os.chdir(workplace)
    try:
        return tdw_gym.TDW(port=port, number_of_agents=1, screen_size=256, gt_mask=True, save_dir=workplace)
    finally:
        os.chdir(checkout)


def house(entry: Json) -> str:
    """The floor plan and its furniture, as `import tdw-mat` names them."""
    return f"{entry['scene'][0]}_{str(entry['layout'])[0]}"


class Episode:
    def __init__(self, env: Any, agent: Any, reset: Json, goal: Dict[str, int], rooms: List[str], api: Json) -> None:
        self.env, self.agent, self.reset, self.goal, self.rooms, self.api = env, agent, reset, goal, rooms, api
        self.taken: Dict[int, str] = {}
        self.packed: Set[int] = set()
        self.seen: Set[int] = set()
        # The room in which each step began.
        self.starts: List[str] = []
        self.delivered, self.efficiency, self.clock = 0, 0.0, 0
        # Why the step under way has failed, if it has.
        self.failure: Optional[str] = None

    def note(self, observation: Json) -> None:
        """After every primitive. The count is the gym's, as the agent's belief can be wrong."""
        delivered, total, _ = self.env.check_goal()
        self.clock = observation["current_frames"]
        self.efficiency += (delivered - self.delivered) * max(0, 1 - self.clock / self.reset["frames"]) / total
        self.delivered = delivered
        if not observation["valid"]:
            self.failure = "The simulator refused the action."

    def way(self, place: Any) -> int:
        here = self.agent.obs["agent"]
        return int(FRAMES_A_METRE * math.hypot(place[0] - here[0], place[2] - here[2]))

    def situation(self) -> Json:
        agent, contents = self.agent, []
        hands: List[Optional[Json]] = []
        for held in agent.obs["held_objects"]:
            is_empty = held["id"] is None
            hands.append(None if is_empty else {"id": held["id"], "name": held["name"], "kind": KINDS[held["type"]]})
            for id, name in [] if is_empty else zip(held["contained"], held["contained_name"]):
                contents += [] if id is None else [{"id": id, "name": name, "kind": "target"}]
        self.taken.update({thing["id"]: thing["name"] for thing in contents + [hand for hand in hands if hand]})
        self.packed.update(thing["id"] for thing in contents)
        things = [
            dict(id=thing["id"], name=thing["name"], kind=kind, room=room_id(room), way=self.way(thing["position"]))
            for room, kinds in agent.object_per_room.items()
            for index, kind in enumerate(KINDS)
            for thing in kinds[index]
        ]
        self.seen.update(thing["id"] for thing in things)
        marks = {"part": "partly", "all": "fully", None: "not"}
        rooms = [
            {
                "id": room_id(room),
                "kind": room.split()[0].strip("<>"),
                "is_bedroom": room.startswith("<Bedroom>"),
                "explored": marks[agent.rooms_explored.get(room)],
                "way": self.way(self.api["center_of_room"](room)),
            }
            for room in self.rooms
        ]
        done = [(id, self.taken[id]) for id in agent.satisfied if self.taken.get(id) in self.goal]
        return {
            "clock": self.clock,
            "frames": self.reset["frames"],
            "load": self.reset["load"],
            "goal": self.goal,
            "delivered": [{"id": id, "name": name, "kind": "target"} for id, name in done],
            "hands": hands,
            "contents": contents,
            "room": room_id(agent.current_room),
            "rooms": rooms,
            "things": things,
        }

    def state(self, over: bool) -> Json:
        state: Json = {"over": True} if over else {"transport": self.situation()}
        marks = sum(1 + (mark == "all") for mark in self.agent.rooms_explored.values())
        rate = self.delivered / sum(self.goal.values())
        return dict(
            state,
            failure=self.failure,
            milestones=len(self.taken) + len(self.packed) + self.delivered,
            discoveries=len(self.seen) + marks,
            score={"success": rate == 1, "transport_rate": rate, "efficiency": self.efficiency},
        )

    def decide(self, exchange: Exchange) -> Tuple[str, Json]:
        """The next plan, in the words that CoELA's agent reads."""
        while True:
            request, here = exchange(self.state(over=False)), self.agent.current_room
            # A request to return counts only the successful steps.
            if self.failure:
                self.starts.pop()
            self.failure = None
            self.starts.append(here)
            if request["type"] == "act":
                number = request["object"]
                room = next((room for room in self.rooms if room_id(room) == number), here)
                plans = {"GoTo": f"go to {room}", "Explore": f"explore {here}", "Grasp": f"go grasp it ({number})"}
                return dict(plans, PutIn="put in", Deliver="transport")[request["id"]], {}
            if self.starts[request["step"]] != here:
                return f"go to {self.starts[request['step']]}", {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="CoELA's tdw_mat")
    parser.add_argument("--port", type=int, help="for the TDW build; by default a free one at each reset")
    parser.add_argument("--output", default="results/tree-planner", help="for the gym's logs, within the folder")
    parser.add_argument("--action-frames", type=int, default=sys.maxsize, help="decide again after this many frames")
    args = parser.parse_args()
    os.chdir(args.folder)
    os.makedirs(args.output, exist_ok=True)
    sys.path[:0] = [os.getcwd(), os.path.abspath("tdw-gym")]
    # The agent's own model is never asked, so neither torch nor an API client is loaded.
    stand_in: Any = types.ModuleType("LLM.LLM")
    stand_in.LLM = lambda *_, **__: types.SimpleNamespace(reset=lambda *_: None)
    sys.modules.update({"LLM": types.ModuleType("LLM"), "LLM.LLM": stand_in})
    from lm_agent import lm_agent

    entries = {}
    for split in SPLITS:
        with open(f"dataset/dataset_{split}/test_env.json") as file:
            entries.update({f"{split}-{n:02}-{entry['task']}": entry for n, entry in enumerate(json.load(file))})
    envs: List[Any] = []
    # Its own, as several children and shards may share the checkout.
    workplace = os.path.abspath(tempfile.mkdtemp(prefix="child-", dir=args.output))

    def play(reset: Json, exchange: Exchange) -> None:
        entry, frames = entries[reset["episode"]], reset["frames"]
        port = args.port or free_port()
        if not envs:
            envs.append(open_gym(workplace, port))
        env = envs[0]
        env.port, env.max_frame = port, frames
        env.data_prefix = os.path.join(workplace, reset["episode"].split("-")[0], "")
        observations, info, apis = env.reset(seed=entry["seed"], options=entry, output_dir=workplace)
        settings = argparse.Namespace(source="", lm_id="", prompt_template_path="", communication=False, cot=False)
        agent = lm_agent(0, logging.getLogger("agent"), frames, settings, workplace)
        goal, rooms = info["goal_description"], info["rooms_name"]
        shared = dict(output_dir=workplace, env_api=apis[0], rooms_name=rooms, gt_mask=True, save_img=False)
        agent.reset(obs=observations["0"], goal_objects=goal, agent_color=info["agent_colors"][0], agent_id=0, **shared)
        episode, began, done = Episode(env, agent, reset, goal, rooms, apis[0]), 0, False

        def decide() -> Tuple[str, Json]:
            nonlocal began
            began = episode.clock
            return episode.decide(exchange)

        agent.LLM_plan = decide
        while not done and episode.clock < frames:
            if episode.clock - began >= args.action_frames:
                agent.plan = None
            try:
                action = agent.act(observations["0"])
            except Exception as error:
                if str(error) not in GIVE_UPS:
                    raise
                # The score so far stands.
                logging.getLogger("agent").exception("CoELA's agent has given up")
                break
            observations, _, done, _ = env.step({"0": action})
            episode.note(observations["0"])
        exchange(episode.state(over=True))

    listed = [{"id": id, "split": id.split("-")[0], "group": e["task"], "house": house(e)} for id, e in entries.items()]
    try:
        serve("transport", "", listed, play)
    finally:
        # The gym's `close` leaves Unity running.
        for env in envs:
            if env.controller is not None:
                env.controller.communicate({"$type": "terminate"})


if __name__ == "__main__":
    main()
