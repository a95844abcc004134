"""Running a study's trials side by side, through joblib or on a Dask cluster."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import joblib
from joblib.externals.loky import BrokenProcessPool

from metarl_l2f.envs.config import NavigationSettings
from metarl_l2f.errors import UserError, require_extra
from metarl_l2f.machine import allowed_cpus
from metarl_l2f.rl.adapting import Adaptation
from metarl_l2f.rl.evaluation import state_to_evaluate
from metarl_l2f.rl.filming import positions
from metarl_l2f.rl.learner import Learner, open_learner
from metarl_l2f.rl.results import write_evaluation
from metarl_l2f.rl.saved import Saved
from metarl_l2f.rl.training import open_training
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import read_metrics
from metarl_l2f.runs.outputs import run_place
from metarl_l2f.runs.provenance import provenance
from metarl_l2f.studies.plan import Trial
from metarl_l2f.studies.records import Evaluation, Record, Route

CURVE_POINTS = 50
ROUTES = 4
CONNECT_SECONDS = 10


def run_trials(
    trials: Sequence[Trial], runs: Path, jobs: int | None, address: str | None
) -> Iterator[tuple[Trial, Record | UserError]]:
    """Each trial as it ends. One that fails stops no other."""
    jobs = min(jobs or allowed_cpus(), len(trials))
    workers = 1 if address else max(1, allowed_cpus() // jobs)
    calls = [joblib.delayed(_attempt)(trial, runs.absolute(), workers) for trial in trials]
    with _dask(address) if address else joblib.parallel_config("loky", n_jobs=jobs):
        # joblib replaces a worker that has grown between two runs, which loses nothing.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        try:
            yield from joblib.Parallel(return_as="generator_unordered", batch_size=1)(calls)
        except BrokenProcessPool:
            raise UserError(
                "A run's process died, perhaps for lack of memory. Start the study again, with "
                "lower jobs: it continues where it stopped."
            ) from None


@contextmanager
def _dask(address: str) -> Iterator[None]:
    require_extra("cluster", "address", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address} ({error}). Start one.") from None
    with client:
        # Runs in one process would share torch's global generator.
        if set(client.nthreads().values()) != {1}:
            raise UserError(
                f"A study needs workers of one thread each at {address}. "
                "Start them with: dask worker ADDRESS --nthreads 1 --nworkers auto"
            )
        with joblib.parallel_config("dask"):
            yield


def _attempt(trial: Trial, runs: Path, workers: int) -> tuple[Trial, Record | UserError]:
    try:
        return trial, _finish(trial, runs / trial.name, workers)
    except UserError as error:
        return trial, error


def _finish(trial: Trial, folder: Path, workers: int) -> Record:
    workers = trial.config.workers or workers
    place = {"out": str(folder), "resume": "auto", "workers": workers}
    if code_hashes(trial.config.code_sources()) != trial.code:
        raise UserError("Your code has changed since the study began. Start it again.")
    with open_training(trial.config.model_copy(update=place)) as training:
        training.run(lambda row: None)

    evaluations = {}
    for key, config in trial.tests.items():
        saved = Saved.load(folder, config.eval.checkpoint)
        with open_learner(config.model_copy(update={"workers": workers})) as learner:
            results = write_evaluation(
                learner, saved, run_place(saved, config, "eval", apart=["eval"])
            )
            evaluations[key] = Evaluation.model_validate(
                results | {"routes": _routes(learner, saved)}
            )

    rows, software = read_metrics(RunFolder(folder).metrics_file), provenance()
    size = -(-len(rows) // CURVE_POINTS)
    spans = [rows[first : first + size] for first in range(0, len(rows), size)]
    return Record(
        settings=trial.config.effective(),
        code=trial.code,
        cpu=software["cpu"],
        workers=workers,
        versions=software["versions"],
        env_steps=rows[-1]["env_steps"],
        seconds=round(sum(row["rollout_s"] + row["update_s"] for row in rows), 3),
        curve=[
            (s[-1]["env_steps"], float(f"{fmean(r['return_post'] for r in s):.5g}")) for s in spans
        ],
        validation=[
            (r["iteration"], r["return_validation"]) for r in rows if "return_validation" in r
        ],
        evaluations=evaluations,
    )


def _routes(learner: Learner, saved: Saved) -> list[Route]:
    settings = learner.config.eval
    if not isinstance(learner.config.env, NavigationSettings):
        return []
    tasks = learner.rollouts.sample_tasks(ROUTES, settings.key)
    state = state_to_evaluate(learner, saved)
    adaptation = Adaptation(learner, state, tasks, settings.episodes, settings.key)
    *_, last = adaptation.through(settings.steps)
    paths = [positions(last, adaptation.actor, task)[0] for task in range(ROUTES)]
    return [
        Route(goal=task["goal"], positions=path.round(2).tolist())
        for task, path in zip(tasks, paths, strict=True)
    ]
