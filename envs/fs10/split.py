"""The tasks of FS10-V1, which the MuJoCo suite and the RLBench adapter share."""

import numpy as np

from metarl_l2f.common.streams import Split
from metarl_l2f.envs.family import Task, in_turn

# RLBench's class names, in snake case and in its order.
TRAINING_TASKS = (
    "reach_target",
    "close_box",
    "close_microwave",
    "plug_charger_in_power_supply",
    "toilet_seat_down",
    "take_umbrella_out_of_umbrella_stand",
    "put_umbrella_in_umbrella_stand",
    "slide_cabinet_open",
    "close_fridge",
    "pick_and_lift",
)
TEST_TASKS = ("open_box", "open_microwave", "unplug_charger", "toilet_seat_up", "open_fridge")
# The cabinet's variations are its right and left door. Other tasks' differ only in colour.
VARIATIONS = {"slide_cabinet_open": 2}


def sample_tasks(count: int, split: Split, rng: np.random.Generator) -> list[Task]:
    """Validation takes the training tasks, so that tuning never sees the five test tasks."""
    names = in_turn(TEST_TASKS if split == "test" else TRAINING_TASKS, count, rng)
    return [
        {"name": name, "variation": int(rng.integers(VARIATIONS[name]))}
        if name in VARIATIONS
        else {"name": name}
        for name in names
    ]
