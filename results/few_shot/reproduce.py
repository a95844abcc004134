"""The few-shot results, on test tasks.

    python results/few_shot/reproduce.py STUDY ... --data DIR

Each study's tables go to NAME.md beside this file. A study that was stopped continues.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from running import TABLE_9, TWO_SOURCES, Choices, Finished, Runner, budget, label, main

import metarl_l2f
from metarl_l2f.analysis.groups import group_records
from metarl_l2f.analysis.records import read_records
from metarl_l2f.analysis.sources import SOURCES_NOTE, source_tables
from metarl_l2f.reporting.intervals import Estimate, estimate
from metarl_l2f.reporting.tables import Table

SEEDS = (1, 2, 3)
PAIR = ("l2f", "maml")
ATTENUATIONS = (
    *("maml", "l2f_static_parameter", "l2f_static_filter", "l2f_static", "l2f_static_network"),
    *("l2f_affine", "l2f_scale", "l2f_paper", "l2f"),
)
OTHER_METHODS = ("fomaml", "meta_sgd", "anil", "pretrain", "nearest_neighbour")

Row = dict[str, Any]


def sinusoid(run: Runner) -> str:
    def over_seeds(task: str, algos: Sequence[str], steps: Sequence[int]) -> list[Row]:
        runs = [{"algo": algo, "seed": seed} for algo in algos for seed in SEEDS]
        finished = run(task, runs, {"task": task})
        starts = range(0, len(runs), len(SEEDS))
        return [_seeds_row(finished[start : start + len(SEEDS)], steps) for start in starts]

    disjoint = run("sinusoid_disjoint", _each(PAIR), {"task": "sinusoid_disjoint"})
    return _sections(
        {
            "L2F's sinusoids, with intervals across seeds": over_seeds(
                "sinusoid", TABLE_9, [1, 2, 5]
            ),
            "MAML's sinusoids, likewise": over_seeds("sinusoid_maml", ["maml"], [1, 5, 10]),
            "Disjoint test ranges, one seed": [_row(one, [1, 2, 5]) for one in disjoint],
        }
    )


def omniglot(run: Runner) -> str:
    *full, equal = run(
        "omniglot", [*_each(PAIR), {"algo": "maml", **budget(12000)}], {"task": "omniglot"}
    )
    # The starts of the default runs, under those runs' schedules.
    starts = [
        {"algo": one.algo, "train.decay_iterations": one.results["checkpoint"]["iteration"]}
        for one in full
    ]
    short = run("omniglot_300", starts, {"task": "omniglot", "train.iterations": 300})
    tables = {"Default runs": [_row(one, [1, 3]) for one in full]}
    tables["MAML with L2F's 12,000 iterations"] = [_row(equal, [1, 3])]
    for changed in ({"eval.queries": 1}, {"model.batch_norm": "inductive"}):
        again = [
            _evaluated(one, changed | {"workers": run.jobs, "eval.tasks": 1000}) for one in full
        ]
        tables[f"The same weights with `{label(changed)}`"] = [_row(one, [1, 3]) for one in again]
    return _sections(tables | {"After 300 iterations": [_row(one, [1, 3]) for one in short]})


def cifar(run: Runner) -> str:
    """With 50 images a class, training may overfit, so the weights are the best on validation."""
    shared: Choices = {"task": "cifar_fs", "eval.checkpoint": "best_validation"}
    shared |= {"train.validation_tasks": 300, **budget(3500)}
    rows = [
        _row(one, [1, 5]) | {"best at iteration": one.results["checkpoint"]["iteration"]}
        for one in run("cifar", _each(PAIR), shared)
    ]
    return _sections({"Not comparable with published figures": rows})


def ablations(run: Runner) -> str:
    """Every variant of a table has the same settings, whatever its tuned ones are."""
    sinusoids = {
        "task": "sinusoid",
        "algo.inner_rate": 0.01,
        "algo.inner_clip": 10.0,
        **budget(3000),
    }
    counts = range(1, 6)
    runs = [{"algo": algo, "algo.inner_steps": count} for count in counts for algo in PAIR]
    finished = iter(run("ablations/steps", runs, sinusoids))
    by_steps = [{"steps": n} | {algo: next(finished).at(n) for algo in PAIR} for n in counts]

    variants = run("ablations/sinusoid", _each(ATTENUATIONS + OTHER_METHODS), sinusoids)
    characters = {"task": "omniglot", "eval.tasks": 600, "train.rate": 0.003, **budget(400)}
    embeddings = run("ablations/omniglot", _each(["l2f", "l2f_prototypes"]), characters)
    rows = [_row(one, [1, 2, 5]) for one in variants]
    return _sections(
        {
            "Inner steps, in training and at test (Table 4)": by_steps,
            "Scope and kind of attenuation (Tables 5 and 7)": rows[: len(ATTENUATIONS)],
            "The other methods, untuned": rows[len(ATTENUATIONS) :],
            "Task embedding, on Omniglot (Table 6)": [_row(one, [1, 3]) for one in embeddings],
        }
    )


def leo(run: Runner) -> str:
    """With the weights that were best on validation."""
    features = run.cifar_features()
    runs = [{"algo": algo, "seed": seed} for algo in ("leo", "leo_l2f") for seed in SEEDS]
    finished = run("leo", runs, features | {"eval.checkpoint": "best_validation"})
    rows = [_seeds_row(own, [5, 10]) for own in (finished[: len(SEEDS)], finished[len(SEEDS) :])]
    (baseline,) = run("leo", _each(["nearest_prototype"]), features)
    return _sections(
        {
            "With intervals across seeds": rows,
            "With an interval across tasks": [_row(baseline, [0])],
        }
    )


def meta_dataset(run: Runner) -> str:
    algos = ("proto_maml", "proto_maml_l2f", "fomaml", "fomaml_l2f")
    finished = run("meta_dataset", _each(algos), TWO_SOURCES)
    groups, _ = group_records(read_records([one.path for one in finished])[0])
    tables = source_tables(groups)
    assert tables
    by_step = _sections({"Over both sources": [_row(one, [0, 1, 5]) for one in finished]})
    return f"## By source\n\n{tables[0].markdown()}\n{SOURCES_NOTE}\n\n{by_step}"


def _each(algos: Sequence[str]) -> list[Choices]:
    return [{"algo": algo} for algo in algos]


def _evaluated(one: Finished, changed: Choices) -> Finished:
    return one._replace(results=metarl_l2f.load_supervised(one.path).evaluate(changed))


def _row(one: Finished, steps: Sequence[int]) -> Row:
    """With intervals across tasks."""
    scores = {f"step {step}": one.at(step) for step in steps}
    return {"algo": one.algo, **scores, "minutes": f"{one.minutes:.1f}"}


def _seeds_row(seeds: Sequence[Finished], steps: Sequence[int]) -> Row:
    row: Row = {"algo": seeds[0].algo}
    for step in steps:
        means = [score.mean for one in seeds if isinstance(score := one.at(step), Estimate)]
        row[f"step {step}"] = estimate(means) if len(means) == len(seeds) else "diverged"
    return row | {"minutes": f"{fmean(one.minutes for one in seeds):.1f}"}


def _sections(tables: dict[str, list[Row]]) -> str:
    return "\n".join(f"## {title}\n\n{Table(rows).markdown()}" for title, rows in tables.items())


if __name__ == "__main__":
    studies = (sinusoid, omniglot, cifar, ablations, leo, meta_dataset)
    main(__doc__, {study.__name__: study for study in studies})
