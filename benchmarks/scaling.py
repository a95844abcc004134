"""Time and memory of a cheetah MAML iteration at ten times the tasks, episodes and horizon.

python benchmarks/scaling.py
"""

import itertools

from loky import ProcessPoolExecutor
from measuring import BarePhysics, hardware, iterations, median, peak_gigabytes

from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL

BASE = {"train.tasks": 10, "train.episodes": 10, "env.horizon": 200}


def measure(sizes: dict[str, int], repeats: int) -> tuple[float, float, float]:
    """An iteration's seconds and multiple of bare physics, and the process's peak memory."""
    config = training_config(
        RL, {"env": "halfcheetah_vel", "algo": "maml", "device": "cpu", **sizes}
    )
    physics = BarePhysics()
    rows = [
        row | {"units": row["total_s"] / physics.seconds()}
        for row in itertools.islice(iterations(config), repeats)
    ]
    return median(rows, "total_s"), median(rows, "units"), peak_gigabytes()


def in_new_process(sizes: dict[str, int], repeats: int) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(measure, sizes, repeats).result()


def main() -> None:
    print(hardware())
    seconds, base_units, base_memory = in_new_process(BASE, repeats=7)
    print(f"{BASE}: {seconds:.2f} s = {base_units:.2f} × physics, {base_memory:.2f} GB")
    for key, value in BASE.items():
        seconds, units, memory = in_new_process(BASE | {key: 10 * value}, repeats=3)
        print(
            f"{key}={10 * value}: {seconds:.2f} s = {units:.2f} × physics "
            f"(×{units / base_units:.1f}), {memory:.2f} GB (×{memory / base_memory:.1f})"
        )


if __name__ == "__main__":
    main()
