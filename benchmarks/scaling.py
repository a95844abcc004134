"""Time and memory of a cheetah MAML iteration at ten times the tasks, episodes and horizon.

python benchmarks/scaling.py
"""

import numpy as np
from measuring import beside_physics, hardware, in_new_process, peak_gigabytes

from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL

BASE = {"train.tasks": 10, "train.episodes": 10, "env.horizon": 200}


def measure(sizes: dict[str, int], repeats: int) -> tuple[float, float, float]:
    """An iteration's multiple of bare physics, and the process's GB before and at its peak."""
    choices = {"env": "halfcheetah_vel", "algo": "maml", "tuned": "none", "device": "cpu", **sizes}
    config, before = training_config(RL, choices), peak_gigabytes()
    units = [row["total_s"] / row["physics"] for row in beside_physics(config, repeats)]
    return float(np.median(units)), before, peak_gigabytes()


def main() -> None:
    print(hardware())
    base_units, before, peak = in_new_process(measure, BASE, 5)
    base_growth = peak - before
    print(f"{BASE}: {base_units:.2f} × physics, {peak:.2f} GB, of which imports {before:.2f}")
    for key, value in BASE.items():
        units, before, peak = in_new_process(measure, BASE | {key: 10 * value}, 3)
        print(
            f"{key}={10 * value}: {units:.2f} × physics (×{units / base_units:.1f}), "
            f"{peak:.2f} GB (×{(peak - before) / base_growth:.1f} beyond imports)"
        )


if __name__ == "__main__":
    main()
