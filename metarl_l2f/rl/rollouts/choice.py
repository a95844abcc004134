"""Choosing the backend that a run's settings ask for."""

from pathlib import Path

import gymnasium

from metarl_l2f.envs.config import GymSettings
from metarl_l2f.envs.fs10.config import RlbenchSettings
from metarl_l2f.errors import UserError, require_extra
from metarl_l2f.machine import allowed_cpus
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.rollouts.backend import InProcess, Rollouts
from metarl_l2f.rl.rollouts.processes import Processes
from metarl_l2f.rl.rollouts.sampler import SamplerSpec
from metarl_l2f.rl.rollouts.simulators import Simulators
from metarl_l2f.user_code import import_from


def open_rollouts(config: Config, filming: bool = False) -> Rollouts:
    config.env.check_installed()
    registration = None
    if isinstance(config.env, GymSettings):
        registration = gymnasium.registry.get(config.env.id)
    if config.user_code():
        import_from(str(Path.cwd()))
    spec = SamplerSpec(config.env, config.policy, filming, registration)
    workers = config.workers or allowed_cpus()
    processes = min(workers, max(config.train.tasks, config.eval.tasks))

    if isinstance(config.env, RlbenchSettings):
        if config.rollouts.name != "local":
            raise UserError(
                "env=rlbench_fs10 restarts its simulators itself, which it can do only on this "
                "machine. Use rollouts=local."
            )
        return Simulators(spec, config.rollouts, processes)
    if config.rollouts.name != "local":
        require_extra(
            "cluster",
            f"rollouts={config.rollouts.name}",
            "distributed",
            "dask_jobqueue",
            "cryptography",
        )
        from metarl_l2f.rl.rollouts.cluster import Cluster

        return Cluster(spec, config.rollouts, workers)
    if config.env.needs_workers:
        return Processes(spec, processes, config.rollouts.simulator_timeout)
    return InProcess(spec, workers)
