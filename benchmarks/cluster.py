"""Measure what a cheetah batch costs on Dask, and work out where more workers stop helping.

python benchmarks/cluster.py
"""

import itertools
import pickle
import time

import numpy as np
from measuring import PAPER_CHEETAH, hardware, iterations, median

from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.setup import open_setup

CHOICES = PAPER_CHEETAH | {"algo": "maml"}
TASKS, EPISODES, BATCHES = 40, 20, 2
BYTES_PER_SECOND = {"1 Gbit/s": 1e9 / 8, "10 Gbit/s": 1e10 / 8}


def batch_costs(choices: dict[str, object], tasks: int, repeats: int = 5) -> tuple[float, int, int]:
    """Median seconds for a batch, bytes sent to workers, and bytes that come back."""
    with open_setup(training_config(RL, CHOICES | choices)) as setup:
        state, key = setup.initial_state(), Key(0, "train")
        drawn, seconds = setup.rollouts.sample_tasks(tasks, key), []
        for _ in range(repeats + 1):
            start = time.perf_counter()
            _, actor, episodes = next(
                setup.algorithm.adapt(state, setup.rollouts, drawn, EPISODES, key)
            )
            seconds.append(time.perf_counter() - start)
        sent, received = (len(pickle.dumps(value)) for value in (actor, episodes))
        return float(np.median(seconds[1:])), sent, received


def main() -> None:
    whole, sent, received = batch_costs({"workers": 1}, TASKS)
    single, _, _ = batch_costs({"workers": 1}, tasks=1)
    on_dask, _, _ = batch_costs({"workers": 2, "rollouts": "dask"}, TASKS)
    latency, _, _ = batch_costs({"workers": 2, "rollouts": "dask", "env.horizon": 1}, TASKS)
    update = median(list(itertools.islice(iterations(training_config(RL, CHOICES)), 5)), "update_s")
    per_task = (whole - single) / (TASKS - 1)

    print(hardware())
    print(f"a batch sends {sent / 1e6:.1f} MB and returns {received / 1e6:.1f} MB")
    print(
        f"on one core: {whole:.2f} s, or {single:.3f} s for one task and {per_task:.3f} s each more"
    )
    print(f"on two Dask workers: {on_dask:.2f} s, and {latency:.3f} s for one-step episodes")
    print(f"update: {update:.2f} s")
    print("predicted seconds for an iteration")
    for link, rate in BYTES_PER_SECOND.items():
        cells = []
        for workers in (2, 4, 8, 20, 40, 80):
            shard = single + per_task * (-(-TASKS // workers) - 1)
            batch = shard + latency + (sent + received) / rate
            cells.append(f"{workers} workers {update + BATCHES * batch:.1f}")
        print(f"  {link}: {', '.join(cells)}")


if __name__ == "__main__":
    main()
