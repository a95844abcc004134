"""Choosing the backend that a run's settings ask for."""

from importlib.util import find_spec
from pathlib import Path

import gymnasium

from metarl_l2f.envs.config import GymSettings
from metarl_l2f.errors import UserError
from metarl_l2f.machine import allowed_cpus
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.rollouts.backend import InProcess, Rollouts
from metarl_l2f.rl.rollouts.processes import Processes
from metarl_l2f.rl.rollouts.sampler import SamplerSpec
from metarl_l2f.user_code import import_from


def open_rollouts(config: Config, filming: bool = False) -> Rollouts:
    registration = None
    if isinstance(config.env, GymSettings):
        registration = gymnasium.registry.get(config.env.id)
    if config.user_code():
        import_from(str(Path.cwd()))
    spec = SamplerSpec(config.env, config.policy, filming, registration)
    workers = config.workers or allowed_cpus()

    if config.rollouts.name != "local":
        if not (find_spec("distributed") and find_spec("dask_jobqueue")):
            raise UserError(
                f"rollouts={config.rollouts.name} needs the cluster extra. "
                "In the checkout, run: pip install '.[cluster]'"
            )
        from metarl_l2f.rl.rollouts.cluster import Cluster

        return Cluster(spec, config.rollouts, workers)
    if isinstance(config.env, GymSettings):
        return Processes(spec, min(workers, max(config.train.tasks, config.eval.tasks)))
    return InProcess(spec, workers)
