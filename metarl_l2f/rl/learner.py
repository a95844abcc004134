"""The parts of a run, opened together: rollouts, policy, inner loop and device."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import torch

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.adaptation.inner_loop import InnerLoop, Loss
from metarl_l2f.machine import choose_device, one_torch_thread, reuse_freed_memory, usable_threads
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.chunks import Chunks
from metarl_l2f.rl.config import Config
from metarl_l2f.rl.objective import inner_loss
from metarl_l2f.rl.rollouts.backend import Rollouts
from metarl_l2f.rl.rollouts.choice import open_rollouts
from metarl_l2f.rl.samples import Samples, to_device
from metarl_l2f.rl.state import State
from metarl_l2f.rl.trajectories import Trajectories

# Advantages are many small operations on narrow arrays, so they take larger chunks.
PREPARED_SAMPLES = 16384


class Learner:
    """Holds nothing that is learned: that is the `State`, which callers pass in."""

    def __init__(self, config: Config, rollouts: Rollouts, chunks: Chunks) -> None:
        self.config, self.rollouts, self.chunks = config, rollouts, chunks
        self.policy = Policy(config.policy, rollouts.info.spaces)
        self.inner = InnerLoop(config.algo)

    def initial_state(self) -> State:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.config.seed)
            meta = self.inner.meta_parameters(self.policy.initial_weights())
        scale = self.rollouts.info.observation_scale
        return State(
            {name: value.to(self.chunks.device) for name, value in meta.items()},
            torch.zeros(len(self.inner.layers(meta)), device=self.chunks.device),
            Normaliser.fixed(
                np.ones_like(scale) if self.config.policy.observations == "raw" else scale
            ),
        )

    def prepare(self, trajectories: Trajectories) -> Samples:
        move = partial(
            to_device, trajectories, device=self.chunks.device, settings=self.config.advantage
        )
        parts = self.chunks.cut(len(trajectories.mask), trajectories.mask[0].size, PREPARED_SAMPLES)
        return Samples.join(self.chunks.map(move, parts))

    def on_support(
        self,
        operation: Callable[[Parameters, Loss], Parameters],
        weights: Parameters,
        support: Samples,
    ) -> Parameters:
        """Apply an operation on weights and their inner loss, such as a step, to all tasks."""

        def apply(tasks: slice) -> Parameters:
            loss = partial(inner_loss, self.policy, support.of_tasks(tasks))
            return operation({name: weight[tasks] for name, weight in weights.items()}, loss)

        parts = self.chunks.map(apply, self.chunks.cut(*support.size))
        return {name: torch.cat([part[name] for part in parts]) for name in weights}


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
