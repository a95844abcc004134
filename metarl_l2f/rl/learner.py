"""The parts of a run, opened together: rollouts, method and device."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import torch

from metarl_l2f.adaptation.adam import Adam
from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.adaptation.inner_loop import prefixed, section
from metarl_l2f.machine import choose_device, one_torch_thread, reuse_freed_memory, usable_threads
from metarl_l2f.policies.networks import MLP
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.pool import Result
from metarl_l2f.rl.chunks import Chunks
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.method import Method
from metarl_l2f.rl.rollouts.backend import Rollouts
from metarl_l2f.rl.rollouts.choice import open_rollouts
from metarl_l2f.rl.samples import Samples, to_device
from metarl_l2f.rl.state import State
from metarl_l2f.rl.trajectories import Trajectories
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.hashing import tensor_digest
from metarl_l2f.runs.origin import Origin

# Advantages are many small operations on narrow arrays, so they take larger chunks.
PREPARED_SAMPLES = 16384


class Learner:
    """Holds nothing that is learned: that is the `State`, which callers pass in."""

    def __init__(self, config: Config, rollouts: Rollouts, chunks: Chunks) -> None:
        self.config, self.rollouts, self.chunks = config, rollouts, chunks
        self.method = Method(config.algo, config.policy, rollouts.info.spaces)
        code = code_hashes(config.code_sources())
        if fixed := self.method.policy.frozen:
            # In half precision, since machines round random initial values differently.
            rounded = {name: value.half() for name, value in fixed.items()}
            code["the policy's frozen weights"] = tensor_digest(rounded)[:16]
        self.origin = Origin(code=code)
        """The user's code as it was when the rollouts imported it."""

    def initial_state(self) -> State:
        config, info, device = self.config, self.rollouts.info, self.chunks.device
        told = 0
        if config.algo.baseline == "oracle":
            told = len(config.env.task_features(self.rollouts.sample_tasks(1, config.eval.key)[0]))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            meta, outer = self.method.initial_meta(told), {}
            if config.algo.is_trained_jointly:
                critic = MLP(config.policy, info.spaces.features + told, outputs=1)
                outer = prefixed("critic.", critic.initial_weights())
        if config.algo.outer == "promp":
            outer = prefixed("adam.", Adam.fresh(meta)._asdict())
        scale = info.observation_scale
        return State(
            {name: value.to(device) for name, value in meta.items()},
            torch.zeros(self.method.embedding_size(section(meta, "initial.")), device=device),
            Normaliser.fixed(np.ones_like(scale) if config.policy.observations == "raw" else scale),
            {name: value.to(device) for name, value in outer.items()},
        )

    def prepare(self, trajectories: Trajectories) -> Samples:
        move = partial(
            to_device, trajectories, device=self.chunks.device, settings=self.config.advantage
        )
        parts = self.chunks.cut(len(trajectories.mask), trajectories.mask[0].size, PREPARED_SAMPLES)
        return Samples.join(self.chunks.map(move, parts))

    def on_support(
        self,
        operation: Callable[[Parameters, Samples], Result],
        weights: Parameters,
        support: Samples,
    ) -> list[Result]:
        """An operation on weights and their batch, such as a step, for each chunk of tasks."""

        def apply(tasks: slice) -> Result:
            own = {name: weight[tasks] for name, weight in weights.items()}
            return operation(own, support.of_tasks(tasks))

        return self.chunks.map(apply, self.chunks.cut(*support.size))


@contextmanager
def open_learner(config: Config, filming: bool = False) -> Iterator[Learner]:
    device = choose_device(config.device)
    threads = usable_threads(config.workers)
    reuse_freed_memory()
    with (
        one_torch_thread(),
        closing(Chunks(device, threads)) as chunks,
        closing(open_rollouts(config, filming)) as rollouts,
    ):
        measured = config.model_copy(update={"env": config.env.measured(rollouts.info)})
        yield Learner(measured, rollouts, chunks)
