"""The few-shot results, on test tasks.

    python results/few_shot/reproduce.py sinusoid omniglot cifar ablations --data DIR

Each study's tables go to NAME.md beside this file. A study that was stopped continues.
"""

from running import Finished, Runner, label, main

import metarl_l2f
from metarl_l2f.reporting.tables import Table

PAIR = [{"algo": "l2f"}, {"algo": "maml"}]


def omniglot(run: Runner) -> str:
    full = run("omniglot", PAIR, {"task": "omniglot"})
    short = run("omniglot_300", PAIR, {"task": "omniglot", "train.iterations": 300})
    rows = [_row(one, "default", [1, 3]) for one in full]
    for changed in ({"eval.queries": 1}, {"model.batch_norm": "inductive"}):
        for one in full:
            results = metarl_l2f.load_supervised(one.path, {"workers": run.jobs}).evaluate(changed)
            rows.append(_row(one._replace(results=results), label(changed), [1, 3]))
    rows += [_row(one, "train.iterations=300", [1, 3]) for one in short]
    return Table(rows).markdown()


def _row(one: Finished, variant: str, steps: list[int]) -> dict[str, object]:
    scores = {f"step {step}": one.at(step) for step in steps}
    names = {"algo": one.results["algo"], "settings": variant}
    return names | scores | {"minutes": f"{one.minutes:.1f}"}


if __name__ == "__main__":
    main(__doc__, {"omniglot": omniglot})
