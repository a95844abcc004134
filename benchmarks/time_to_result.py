"""Train MAML and L2F on both cheetahs with MAML's replay, and report returns and time.

    python benchmarks/time_to_result.py [halfcheetah_vel] [halfcheetah_dir]

Runs go to runs/results/, and each environment's table to results/timed/. Stopping and starting
again loses nothing. Bare physics is measured between iterations, and that time is not counted.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from measuring import BarePhysics, hardware

import metarl_l2f
from metarl_l2f.reporting.intervals import Estimate
from metarl_l2f.reporting.tables import Table

ENVS, ALGOS = ("halfcheetah_vel", "halfcheetah_dir"), ("maml", "l2f")
STOPS = (100, 200)
PHYSICS_EVERY = 20
TABLES = Path(__file__).resolve().parents[1] / "results" / "timed"


def train_until(env: str, algo: str, iterations: int) -> dict[str, Any]:
    out = Path("runs/results") / env / algo
    record = out / f"after_{iterations}.json"
    if not record.exists():
        physics = BarePhysics()
        units = [physics.seconds()]

        def measure_physics(row: dict[str, Any]) -> None:
            if row["iteration"] % PHYSICS_EVERY == 0:
                units.append(physics.seconds())

        choices = {
            "env": env,
            "algo": algo,
            "train.iterations": iterations,
            "eval.checkpoint": "last",
            "algo.replay": "actions",
        }
        run = metarl_l2f.train(choices | {"out": out, "resume": "auto"}, measure_physics)
        seconds = sum(v for row in run.metrics for key, v in row.items() if key.endswith("_s"))
        steps = json.loads((out / "eval" / "returns.json").read_bytes())["steps"]
        record.write_text(json.dumps({"steps": steps, "seconds": seconds, "physics": units}))
    return json.loads(record.read_bytes())


def write_table(env: str) -> None:
    rows = []
    for algo in ALGOS:
        units: list[float] = []
        for iterations in STOPS:
            result = train_until(env, algo, iterations)
            units += result["physics"]
            row = {"env": env, "method": algo, "iterations": iterations}
            row |= {f"step {step['step']}": Estimate.read(step) for step in result["steps"]}
            row["minutes"] = f"{result['seconds'] / 60:.1f}"
            rows.append(row | {"× physics": round(result["seconds"] / np.median(units))})
            print(*rows[-1].values(), sep="  ", flush=True)
    (TABLES / f"{env}.md").write_text(f"{Table(rows).markdown()}\n{hardware()}\n", encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:] or ENVS:
        write_table(name)
