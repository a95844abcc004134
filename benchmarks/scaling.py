"""Time and memory of a cheetah MAML iteration at ten times the tasks, episodes and horizon.

python benchmarks/scaling.py
"""

import itertools

from loky import ProcessPoolExecutor
from measuring import PhysicsFloor, hardware, iterations, median, peak_gigabytes

from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL

BASE = {"train.tasks": 10, "train.episodes": 10, "env.horizon": 200}


def measure(sizes: dict[str, int], repeats: int) -> tuple[float, float, float]:
    """Seconds and floors for an iteration, and the process's peak memory."""
    config = training_config(
        RL, {"env": "halfcheetah_vel", "algo": "maml", "device": "cpu", **sizes}
    )
    floor = PhysicsFloor()
    rows = [
        row | {"floors": row["total_s"] / floor.seconds()}
        for row in itertools.islice(iterations(config), repeats)
    ]
    return median(rows, "total_s"), median(rows, "floors"), peak_gigabytes()


def in_new_process(sizes: dict[str, int], repeats: int) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(measure, sizes, repeats).result()


def main() -> None:
    print(hardware())
    seconds, base_floors, base_memory = in_new_process(BASE, repeats=7)
    print(f"{BASE}: {seconds:.2f} s = {base_floors:.2f} floors, {base_memory:.2f} GB")
    for key, value in BASE.items():
        seconds, floors, memory = in_new_process(BASE | {key: 10 * value}, repeats=3)
        print(
            f"{key}={10 * value}: {seconds:.2f} s = {floors:.2f} floors "
            f"(×{floors / base_floors:.1f}), {memory:.2f} GB (×{memory / base_memory:.1f})"
        )


if __name__ == "__main__":
    main()
