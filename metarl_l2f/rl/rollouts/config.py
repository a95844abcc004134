"""The `rollouts.*` settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from metarl_l2f.common.settings import Natural, Only, Positive, Settings


class RolloutSettings(Settings):
    name: Literal["local", "dask", "slurm"] = "local"
    address: str | None = None
    """With rollouts=dask, a running scheduler; by default a cluster starts on 127.0.0.1."""
    slurm: dict[str, JsonValue] = Field(default_factory=dict)
    """With rollouts=slurm, arguments for dask_jobqueue.SLURMCluster, such as queue or walltime."""
    timeout: Annotated[
        Positive, Only("with rollouts=dask or slurm", lambda run: run.rollouts.name != "local")
    ] = 30.0
    """Seconds that a run waits for a cluster that has no workers."""
    simulator_timeout: Annotated[
        Positive,
        Field(le=86_400),
        Only("to environments that run in worker processes", lambda run: run.env.needs_workers),
    ] = 300.0
    """Seconds after which a worker's launch, reset or step counts as hung."""
    simulator_restarts: Annotated[
        Natural,
        Field(le=100),
        Only("with env=rlbench_fs10", lambda run: run.env.restarts_simulators),
    ] = 3
    """With env=rlbench_fs10, restarts allowed for one task's batch before the run stops."""

    @model_validator(mode="after")
    def _options_fit_backend(self) -> Self:
        if self.address and self.name != "dask":
            raise ValueError("rollouts.address names a Dask scheduler. Add rollouts=dask.")
        if self.slurm and self.name != "slurm":
            raise ValueError("rollouts.slurm configures Slurm jobs. Add rollouts=slurm.")
        return self
