"""Running a study's trials side by side, through joblib or on a Dask cluster."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
from joblib.externals.loky import BrokenProcessPool

from metarl_l2f.common.errors import UserError, require_extra
from metarl_l2f.common.machine import allowed_cpus
from metarl_l2f.experiments.studies.plan import MAIN_TEST, Trial
from metarl_l2f.experiments.studies.records import Evaluation, Record, Route
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.evaluation import stages, state_to_evaluate
from metarl_l2f.rl.results import write_evaluation
from metarl_l2f.rl.setup import Setup, open_setup
from metarl_l2f.rl.training import open_training
from metarl_l2f.runs.checkpoints import Checkpoint, load_checkpoint
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.folder import RunFolder
from metarl_l2f.runs.metrics import learning_curve, read_metrics
from metarl_l2f.runs.outputs import run_place
from metarl_l2f.runs.provenance import provenance
from metarl_l2f.supervised import results as supervised_results
from metarl_l2f.supervised import setup as supervised_setup
from metarl_l2f.supervised import training as supervised_training

CURVE_POINTS = 50
ROUTES = 4
CONNECT_SECONDS = 10
TRAINING_SECONDS = ("rollout_s", "data_s", "update_s")


def input_hashes(config: Any) -> dict[str, str]:
    """Of what decides a run besides its settings. It reads a supervised run's data."""
    if isinstance(config, Config):
        return code_hashes(config.code_sources())
    with supervised_setup.open_setup(config) as setup:
        data = setup.origin().data
        return setup.code | ({"the data": data.sha256} if data else {})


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
    workers, is_rl = trial.config.workers or workers, isinstance(trial.config, Config)
    config = trial.config.model_copy(
        update={"out": str(folder), "resume": "auto", "workers": workers}
    )
    if input_hashes(config) != trial.hashes:
        raise UserError("Your code or data has changed since the study began. Start it again.")
    with (open_training if is_rl else supervised_training.open_training)(config) as training:
        training.run()
    evaluations = {
        key: _evaluate(folder, test.model_copy(update={"workers": workers}))
        for key, test in trial.tests.items()
    }

    rows, software = read_metrics(RunFolder(folder).metrics_file), provenance()
    metric, progress = evaluations[MAIN_TEST].metric, "env_steps" if is_rl else "iteration"
    validated, size = f"{metric}_validation", -(-len(rows) // CURVE_POINTS)
    return Record(
        settings=trial.config.effective(),
        code=trial.hashes,
        cpu=software["cpu"],
        workers=workers,
        versions=software["versions"],
        env_steps=rows[-1].get("env_steps"),
        seconds=round(sum(row.get(key, 0) for row in rows for key in TRAINING_SECONDS), 3),
        curve=[(x, float(f"{y:.5g}")) for x, y in learning_curve(rows, progress, metric, size)],
        validation=[(row["iteration"], row[validated]) for row in rows if validated in row],
        evaluations=evaluations,
    )


def _evaluate(folder: Path, config: Any) -> Evaluation:
    checkpoint = load_checkpoint(type(config), folder, config.eval.checkpoint)
    place = run_place(checkpoint, config, "eval", apart=["eval"])
    if not isinstance(config, Config):
        with supervised_setup.open_setup(config, trained=checkpoint.origin.data) as opened:
            return Evaluation(**supervised_results.write_evaluation(opened, checkpoint, place))
    with open_setup(config) as setup:
        return Evaluation(
            **write_evaluation(setup, checkpoint, place), routes=_routes(setup, checkpoint)
        )


def _routes(setup: Setup, checkpoint: Checkpoint[Config]) -> list[Route]:
    if not setup.config.env.has_paths:
        return []
    tasks = setup.rollouts.sample_tasks(ROUTES, setup.config.eval.key)
    *_, last = stages(setup, state_to_evaluate(setup, checkpoint), tasks)
    paths = [last.trajectories.path(task, lane=0) for task in range(ROUTES)]
    return [
        Route(goal=task["goal"], positions=path.round(2).tolist())
        for task, path in zip(tasks, paths, strict=True)
    ]
