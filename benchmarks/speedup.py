"""Time MAML iterations against the usual design, with exact and with subsampled Fisher products.

python benchmarks/speedup.py [nav2d] [halfcheetah_vel]
"""

import sys
import time
from contextlib import closing

import numpy as np
from baseline import Baseline
from measuring import PAPER_CHEETAH, BarePhysics, hardware, iterations, spread

from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.rl.config import Config

CASES: dict[str, tuple[dict[str, object], int]] = {
    "nav2d": ({"env": "nav2d", "tuned": "none"}, 5),
    "halfcheetah_vel": (PAPER_CHEETAH, 3),
}


def second_iteration(config: Config) -> float:
    # Closed at once, because an open learner holds torch to one thread, and the baseline too.
    with closing(iterations(config)) as running:
        return next(running)["total_s"]


def compare(choices: dict[str, object], repeats: int) -> None:
    choices = choices | {"algo": "maml", "device": "cpu"}
    physics, baseline = BarePhysics(), Baseline(training_config(RL, choices))
    seconds: dict[str, list[float]] = {"physics": [], "baseline": [], "exact": [], "default": []}
    for seed in range(repeats):  # in turns, so that a shared machine's drift cancels
        seconds["physics"].append(physics.seconds())
        start = time.perf_counter()
        baseline.iterate()
        seconds["baseline"].append(time.perf_counter() - start)
        for name, fisher in (("default", {}), ("exact", {"trpo.fisher_fraction": 1})):
            seconds[name].append(
                second_iteration(training_config(RL, choices | fisher | {"seed": seed}))
            )

    print(f"\n{choices['env']}: seconds, median (range) of {repeats}")
    for name, values in seconds.items():
        print(f"  {name:9} {spread(values)}")
    usual, exact, default = (np.median(seconds[name]) for name in ("baseline", "exact", "default"))
    print(
        f"  {usual / default:.1f} times faster: {usual / exact:.1f} from engineering, "
        f"{exact / default:.1f} from the subsample"
    )


if __name__ == "__main__":
    print(hardware())
    for case in sys.argv[1:] or CASES:
        compare(*CASES[case])
