"""Time a cheetah iteration of 40 tasks × 20 episodes × 200 steps beside the physics floor.

python benchmarks/iteration.py algo=maml [device=cuda] [any other training key]
"""

import itertools
import sys

from measuring import PAPER_CHEETAH, PhysicsFloor, hardware, iterations, peak_gigabytes, spread

from metarl_l2f.cli.arguments import parse_one
from metarl_l2f.cli.configure import for_training
from metarl_l2f.machine import choose_device

REPEATS = 11


def main() -> None:
    config = for_training(PAPER_CHEETAH | parse_one(sys.argv[1:]))
    floor = PhysicsFloor()
    # A floor on each side of every iteration, so that a shared machine's drift cancels.
    rows, floors = [], [floor.seconds()]
    for metrics in itertools.islice(iterations(config), REPEATS):
        rows.append(metrics)
        floors.append(floor.seconds())
    beside = [(before + after) / 2 for before, after in itertools.pairwise(floors)]

    print(hardware())
    print(f"{config.algo.name}, updates on {choose_device(config.device)}")
    print(f"median (range) of {REPEATS} iterations")
    print(f"floor      {spread(floors)} s")
    for name in ("rollout", "update", "total"):
        seconds = [row[f"{name}_s"] for row in rows]
        ratios = [time / floor_time for time, floor_time in zip(seconds, beside, strict=True)]
        print(f"{name:10} {spread(seconds)} s = {spread(ratios)} floors")
    print(f"memory     {peak_gigabytes():.2f} GB at the peak")


if __name__ == "__main__":
    main()
