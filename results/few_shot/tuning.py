"""Choose the few-shot defaults on validation tasks, with the same candidates for every method.

    python results/few_shot/tuning.py sinusoid omniglot omniglot_maml leo meta_dataset --data DIR

Each candidate is a change to its study's base. The tables go to NAME_tuning.md beside this file.
"""

from collections.abc import Sequence

from running import TABLE_9, TWO_SOURCES, Choices, Runner, budget, label, main

from metarl_l2f.reporting.tables import Table

ON_VALIDATION = {"eval.split": "validation", "train.validate_every": 0, "log.snapshot_every": 0}


def grid(
    run: Runner,
    base: Choices,
    candidates: Sequence[Choices],
    algos: Sequence[str],
    steps: list[int],
) -> str:
    runs = [candidate | {"algo": algo} for candidate in candidates for algo in algos]
    finished = iter(run(f"tuning/{base['task']}", runs, base | ON_VALIDATION))
    rows = []
    for candidate in candidates:
        cells = {"candidate": label(candidate) or "base"}
        for algo, one in zip(algos, finished, strict=False):
            scores = [one.at(step) for step in steps]
            cells[algo] = " / ".join(str(score).partition(" ")[0] for score in scores)
        rows.append(cells)
    after = " / ".join(map(str, steps))
    return (
        f"Base: `{label(base)}`. Validation scores after {after} steps.\n\n{Table(rows).markdown()}"
    )


def sinusoid(run: Runner) -> str:
    base = {"task": "sinusoid", "train.rate": 0.01, "algo.inner_rate": 0.01, **budget(3000)}
    base |= {"algo.inner_clip": None}
    candidates: list[Choices] = [
        {},
        {"train.rate": 0.003},
        {"train.rate": 0.03},
        {"algo.inner_rate": 0.003},
        {"algo.inner_clip": 10.0},
    ]
    return grid(run, base, candidates, TABLE_9, [1, 5])


def omniglot(run: Runner) -> str:
    base = {"task": "omniglot", "train.tasks": 8, "task.queries": 1, **budget(400)}
    base |= {"train.rate": 0.003, "algo.inner_rate": 0.4, "eval.tasks": 400, "eval.queries": 1}
    candidates: list[Choices] = [
        {},
        {"train.tasks": 4, "task.queries": 5},
        {"algo.inner_rate": 0.1},
        {"train.rate": 0.01},
        {"train.tasks": 4, "task.queries": 5, "algo.inner_rate": 1.0},
        {"train.tasks": 4, "task.queries": 5, "train.rate": 0.01},
    ]
    return grid(run, base, candidates, ("maml", "l2f"), [1, 3])


def omniglot_maml(run: Runner) -> str:
    """MAML learns more slowly than L2F under the first round's winner, so it gets a longer one."""
    base = {"task": "omniglot", "train.tasks": 4, "task.queries": 5, **budget(1200)}
    pairs = ((1.0, 0.003), (1.0, 0.001), (3.0, 0.003), (0.4, 0.001))
    candidates = [{"algo.inner_rate": inner, "train.rate": outer} for inner, outer in pairs]
    return grid(run, base | {"eval.tasks": 400}, candidates, ["maml"], [1, 3])


def leo(run: Runner) -> str:
    base = run.cifar_features() | {"train.rate": 0.001, "eval.tasks": 600, **budget(400)}
    candidates: list[Choices] = [
        {},
        {"train.rate": 0.003},
        {"algo.inner_rate": 1.0},
        {"algo.leo.dropout": 0.1},
    ]
    return grid(run, base, candidates, ("leo", "leo_l2f"), [10])


def meta_dataset(run: Runner) -> str:
    base = TWO_SOURCES | {"eval.tasks": 20, **budget(80)}
    rates = {"fomaml": (0.1, 0.02), "proto_maml": (0.02, 0.002)}
    return "\n".join(
        grid(run, base, [{"algo.inner_rate": rate} for rate in own], (algo, f"{algo}_l2f"), [5])
        for algo, own in rates.items()
    )


if __name__ == "__main__":
    studies = (sinusoid, omniglot, omniglot_maml, leo, meta_dataset)
    main(__doc__, {study.__name__: study for study in studies}, "_tuning")
