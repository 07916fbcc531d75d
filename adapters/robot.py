"""A small world to copy for your own robot: water three plants from a can that holds enough for two.

tree-planner eval --suite adapters/robot.toml --method random,react --out runs/robot
"""

from bridge import Exchange, Json, serve

BRIEFING = "I water plants. My can holds enough for two, and I can fill it at the tap."
PLANTS = ["fern", "basil", "ivy"]


def play(reset: Json, exchange: Exchange) -> None:
    dry, water, steps, failure = list(PLANTS), 2 if reset["episode"] == "full-can" else 0, 0, None
    while True:
        menu = [{"id": plant, "text": "water the " + plant} for plant in dry]
        request = exchange(
            {
                "goal": "Water every plant.",
                "facts": [
                    "Still dry: {}.".format(", ".join(dry)),
                    "My can has water." if water else "My can is empty.",
                ],
                "menu": menu + [{"id": "tap", "text": "fill the can"}],
                "failure": failure,
                "milestones": len(PLANTS) - len(dry),
                "over": not dry or steps == 8,
                "score": {"success": not dry},
            }
        )
        # Here your robot acts.
        steps, failure = steps + 1, None
        if request["type"] == "return":
            failure = "I cannot walk back."
        elif request["id"] == "tap":
            water = 2
        elif water:
            water -= 1
            dry.remove(request["id"])
        else:
            failure = "The can is empty."


if __name__ == "__main__":
    serve("garden", BRIEFING, [{"id": "full-can"}, {"id": "empty-can"}], play)
