"""Choosing the backend that a run's settings ask for."""

from metarl_l2f.common.errors import UserError, require_extra
from metarl_l2f.envs.settings import FamilySettings
from metarl_l2f.rl.rollouts.backend import Backend, InProcess
from metarl_l2f.rl.rollouts.config import RolloutSettings
from metarl_l2f.rl.rollouts.processes import Processes
from metarl_l2f.rl.rollouts.sampler import SamplerSpec
from metarl_l2f.rl.rollouts.simulators import Simulators


def open_backend(
    env: FamilySettings, settings: RolloutSettings, workers: int, most_tasks: int, filming: bool
) -> Backend:
    env.check_installed()
    spec, processes = SamplerSpec(env, filming, env.registration()), min(workers, most_tasks)
    if settings.name == "local":
        if env.restarts_simulators:
            return Simulators(spec, settings, processes)
        if env.needs_workers:
            return Processes(spec, processes, settings.simulator_timeout)
        return InProcess(spec, workers)
    if env.restarts_simulators:
        raise UserError(
            f"env={env.name} restarts its simulators itself, which it can do only on this "
            "machine. Use rollouts=local."
        )
    require_extra(
        "cluster", f"rollouts={settings.name}", "distributed", "dask_jobqueue", "cryptography"
    )
    from metarl_l2f.rl.rollouts.cluster import Cluster

    return Cluster(spec, settings, workers)
