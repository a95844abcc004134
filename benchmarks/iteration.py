"""Time a cheetah iteration of 40 tasks × 20 episodes × 200 steps beside its bare physics.

python benchmarks/iteration.py algo=maml [device=cuda] [any other training key]
"""

import sys
import time
from typing import Any

import torch
from measuring import PAPER_CHEETAH, beside_physics, hardware, peak_gigabytes, spread

from metarl_l2f.common.machine import choose_device
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.config.overrides import parse_one
from metarl_l2f.rl.algorithms.maml.adaptation import Adaptation
from metarl_l2f.rl.algorithms.maml.objective import MetaObjective
from metarl_l2f.rl.maths import trpo

REPEATS = 9
PHASES = {
    "advantages": (Adaptation, "prepare"),
    "inner steps": (Adaptation, "_in_chunks"),
    "meta-gradient": (MetaObjective, "__init__"),
    "Fisher products": (trpo, "natural_step"),
    "line search": (MetaObjective, "loss_and_kl"),
}


def time_calls(owner: object, name: str, seconds: list[float]) -> None:
    """Record the time of every call. On a GPU, wait for its work to end."""
    function = getattr(owner, name)

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        return result

    setattr(owner, name, timed)


def main() -> None:
    config = training_config(RL, PAPER_CHEETAH | parse_one(sys.argv[1:]))
    phases: dict[str, list[float]] = {phase: [] for phase in PHASES}
    for phase, (owner, name) in PHASES.items():
        time_calls(owner, name, phases[phase])
    rows = beside_physics(config, REPEATS)

    print(hardware())
    print(f"{config.algo.name}, updates on {choose_device(config.device)}")
    print(f"median (range) of {REPEATS} iterations")
    print(f"physics    {spread([row['physics'] for row in rows])} s")
    for name in ("rollout", "update", "total"):
        seconds = [row[f"{name}_s"] for row in rows]
        ratios = [row[f"{name}_s"] / row["physics"] for row in rows]
        print(f"{name:10} {spread(seconds)} s = {spread(ratios)} × physics")
    for phase, seconds in phases.items():
        print(f"  {phase:16} {sum(seconds) / (REPEATS + 1):.2f} s on average")  # with the warm-up
    print(f"memory     {peak_gigabytes():.2f} GB at the peak")


if __name__ == "__main__":
    main()
