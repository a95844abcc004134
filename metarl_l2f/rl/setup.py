"""The parts of a run, opened together: rollouts and algorithm."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import torch

from metarl_l2f.common.machine import allowed_cpus, check_memory
from metarl_l2f.common.pool import TaskPool, open_pool
from metarl_l2f.common.tensors import filled, flattened
from metarl_l2f.common.user_code import import_from
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.algorithm import Context, State
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.rollouts.backend import Backend
from metarl_l2f.rl.rollouts.choice import open_backend
from metarl_l2f.runs.checkpoints import Checkpoint, check_shapes
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.hashing import tensor_digest
from metarl_l2f.runs.origin import Origin

# Of a batch, while it is recorded, joined and prepared, as benchmarks/memory.py checks it.
BATCH_COPIES = 8


class Setup:
    def __init__(self, config: Config, rollouts: Backend, pool: TaskPool) -> None:
        self.config, self.rollouts = config, rollouts
        self.algorithm = config.algo.build(
            Context(config, rollouts.info, pool, rollouts.sample_tasks)
        )
        code = code_hashes(config.code_sources())
        if config.policy.module and (frozen := Policy(config.policy, rollouts.info.spaces).frozen):
            # In half precision, since machines round random initial values differently.
            rounded = {name: value.half() for name, value in frozen.items()}
            code["the policy's frozen weights"] = tensor_digest(rounded)[:16]
        self.origin = Origin(code=code)
        """The user's code as it was when the rollouts imported it."""

    def as_in_training(self) -> "Setup":
        """Adapting from rewards and scoring with noise, whatever the evaluation does."""
        plain = self.config.eval.model_copy(
            update={"demonstrations": 0, "deterministic_episodes": 0}
        )
        if plain == self.config.eval:
            return self
        return Setup(
            self.config.model_copy(update={"eval": plain}), self.rollouts, self.algorithm.pool
        )

    def initial_state(self) -> State:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.config.seed)
            return self.algorithm.initial_state(Key(self.config.seed, "train"))

    def state_of(self, checkpoint: Checkpoint[Config]) -> State:
        """A checkpoint's state, on the devices that the algorithm keeps it on."""
        fresh = self.initial_state()
        check_shapes(checkpoint.tensors, flattened(fresh), "environment and policy")
        return filled(fresh, checkpoint.tensors)

    def training_bytes(self) -> tuple[int, int]:
        """The peaks of an iteration's episodes and of its update."""
        lanes, episodes = self.config.algo.lanes_and_episodes(
            self.config, self.rollouts.info.horizon
        )
        return self._bytes(self.config.train.tasks, lanes * episodes, is_training=True)

    def check_training_fits(self) -> None:
        self.algorithm.pool.fit(self.config.train.tasks, self.training_bytes)
        self._check(self.training_bytes(), "An iteration", "train.tasks, train.episodes")

    def check_evaluation_fits(self) -> None:
        """Evaluation takes its tasks in blocks, so one task has to fit."""
        needs = self._bytes(1, self.config.eval.episodes, is_training=False)
        self._check(needs, "Evaluating one task", "eval.episodes")

    def _bytes(self, tasks: int, episodes: int, is_training: bool) -> tuple[int, int]:
        steps = episodes * self.rollouts.info.horizon
        batch = BATCH_COPIES * tasks * steps * self.rollouts.info.step_bytes
        return batch, self.algorithm.update_bytes(tasks, steps, is_training)

    def _check(self, needs: tuple[int, int], what: str, keys: str) -> None:
        check_memory(self.algorithm.device, *needs, what, f"{keys}, env.horizon or policy.hidden")


@contextmanager
def open_setup(config: Config, filming: bool = False) -> Iterator[Setup]:
    if config.user_code():
        import_from(str(Path.cwd()))  # before the workers start, so that they inherit it
    workers, most_tasks = (
        config.workers or allowed_cpus(),
        max(config.train.tasks, config.eval.tasks),
    )
    with (
        open_pool(config.device, config.workers, config.gpu_tasks) as pool,
        closing(
            open_backend(config.env, config.rollouts, workers, most_tasks, filming)
        ) as rollouts,
    ):
        measured = config.model_copy(update={"env": config.env.measured(rollouts.info)})
        yield Setup(measured, rollouts, pool)
