"""VLN-CE with a frozen CMA policy. It has never run against Habitat.

Give it a VLN-CE checkout, an experiment's YAML file in it, and a checkpoint: see vln_ce.toml.
"""

import argparse
import copy
import math
import os
import sys
from typing import Any, Tuple

from bridge import Exchange, Json, serve
from navigation import BRIEFING, Walker, drive

SPLITS = {"test": "val_unseen", "train": "train"}


class Cma(Walker):
    # The outer thirds of the camera's 90 degrees lie from 18 to 45 degrees off the heading.
    side_turns = 2

    def __init__(self, config: Any, env: Any, policy: Any, transforms: Any, device: Any) -> None:
        import torch

        self.config, self.env, self.policy, self.transforms, self.device = config, env, policy, transforms, device
        self.observation = env.reset()
        self.instruction, self.is_over = self.observation["instruction"]["text"], False
        size = config.MODEL.STATE_ENCODER.hidden_size
        self.memory = torch.zeros(1, policy.net.num_recurrent_layers, size, device=device)
        self.think(previous=0, has_begun=False)

    def think(self, previous: int, has_begun: bool) -> None:
        import torch
        from habitat_baselines.common.obs_transformers import apply_obs_transforms_batch
        from habitat_baselines.utils.common import batch_obs

        # The other sensors are training oracles.
        seen = {name: self.observation[name] for name in ["rgb", "depth"]}
        seen["instruction"] = self.observation["instruction"]["tokens"]
        batch = apply_obs_transforms_batch(batch_obs([seen], self.device), self.transforms)
        actions = torch.tensor([[previous]], dtype=torch.long, device=self.device)
        mask = torch.tensor([[has_begun]], dtype=torch.uint8, device=self.device)
        with torch.no_grad():
            action, self.memory = self.policy.act(batch, self.memory, actions, mask, deterministic=True)
        self.proposed = int(action.item())

    def pose(self) -> Tuple[float, float, float]:
        # Habitat has y up and -z forward.
        state = self.env.sim.get_agent_state()
        return -float(state.position[2]), -float(state.position[0]), 2 * math.atan2(state.rotation.y, state.rotation.w)

    def clearance(self) -> Tuple[float, float, float]:
        depth, sensor = self.observation["depth"], self.config.TASK_CONFIG.SIMULATOR.DEPTH_SENSOR
        row = depth[len(depth) // 2, :, 0] * (sensor.MAX_DEPTH if sensor.NORMALIZE_DEPTH else 1)
        third = len(row) // 3
        return float(row[:third].mean()), float(row[third:-third].mean()), float(row[-third:].mean())

    def proposal(self) -> int:
        return self.proposed

    def step(self, action: int) -> None:
        self.observation = self.env.step(action)
        self.is_over = self.env.episode_over
        self.think(previous=action, has_begun=True)

    def score(self) -> Json:
        metrics = self.env.get_metrics()
        error = float(metrics["distance_to_goal"])
        return {"success": bool(metrics["success"]), "spl": metrics["spl"], "ne": error if error < math.inf else None}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["checkout", "config", "checkpoint"]:
        parser.add_argument(name)
    args = parser.parse_args()
    checkpoint = os.path.abspath(args.checkpoint)
    os.chdir(args.checkout)
    sys.path.insert(0, os.getcwd())
    import habitat
    import torch
    from habitat_baselines.common.baseline_registry import baseline_registry
    from habitat_baselines.common.obs_transformers import apply_obs_transforms_obs_space, get_active_obs_transforms
    from vlnce_baselines.config.default import get_config

    config = get_config(args.config)
    config.defrost()
    episodes, dataset = {}, None
    for split, name in SPLITS.items():
        config.TASK_CONFIG.DATASET.SPLIT = name
        dataset = habitat.make_dataset(config.TASK_CONFIG.DATASET.TYPE, config=config.TASK_CONFIG.DATASET)
        episodes.update({f"{split}-{episode.episode_id}": episode for episode in dataset.episodes})
    config.TASK_CONFIG.TASK.MEASUREMENTS = ["DISTANCE_TO_GOAL", "SUCCESS", "SPL"]
    config.freeze()
    env = habitat.Env(config.TASK_CONFIG, dataset)
    device, transforms = torch.device("cuda" if torch.cuda.is_available() else "cpu"), get_active_obs_transforms(config)
    space = apply_obs_transforms_obs_space(copy.deepcopy(env.observation_space), transforms)
    policy = baseline_registry.get_policy(config.MODEL.policy_name).from_config(config, space, env.action_space)
    policy.load_state_dict(torch.load(checkpoint, map_location="cpu")["state_dict"])
    policy.to(device).eval()

    def play(reset: Json, exchange: Exchange) -> None:
        env.episode_iterator = iter([episodes[reset["episode"]]])
        drive(Cma(config, env, policy, transforms, device), exchange)

    listed = [{"id": key, "split": key.split("-")[0], "house": episode.scene_id} for key, episode in episodes.items()]
    serve("navigation", BRIEFING, listed, play)


if __name__ == "__main__":
    main()
