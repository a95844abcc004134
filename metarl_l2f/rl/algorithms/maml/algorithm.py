"""MAML with TRPO (Finn et al., Model-Agnostic Meta-Learning, Algorithm 3), and its variants."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor

from metarl_l2f.adaptation.l2f import gamma_statistics
from metarl_l2f.common.arithmetic import quick_products
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Tree, from_vector, to_device
from metarl_l2f.envs.family import Task
from metarl_l2f.policies.normaliser import initial_normaliser
from metarl_l2f.rl.algorithm import Actor, Algorithm, Context, Metrics, Rollouts, Stage, State
from metarl_l2f.rl.algorithms.maml.adaptation import Adaptation, RecordedAdaptation
from metarl_l2f.rl.algorithms.maml.batches import MetaBatch, chunks, fisher_samples
from metarl_l2f.rl.algorithms.maml.config import MamlSettings
from metarl_l2f.rl.algorithms.maml.networks import NetworkPiece
from metarl_l2f.rl.algorithms.maml.objective import MetaObjective
from metarl_l2f.rl.algorithms.maml.variant import build_variant
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.maths.trpo import Outcome
from metarl_l2f.rl.trajectories import Trajectories

# Of a batch, behind the logged KL of its step.
LOGGED_SHARE = 0.05
REHEARSED_TASKS = 2
# The copies alive at the peak, as benchmarks/memory.py checks them: of an activation in one inner
# step's graph and in that of Fisher products, and of a task's weights.
PASS_COPIES, FISHER_COPIES, WEIGHT_COPIES = 5, 10, 14


class Maml(Algorithm):
    settings_class = MamlSettings

    def __init__(self, context: Context, inputs: Sequence[NetworkPiece] = ()) -> None:
        super().__init__(context)
        self.inner_steps = cast(MamlSettings, self.config.algo).inner_steps
        self.variant = build_variant(context, inputs)
        self.model = self.variant.model
        if self.spaces.choices:
            asked = self.config.effective()
            if asked.get("eval.later_correlation"):
                raise UserError("eval.later_correlation needs continuous actions. Leave it out.")
            if asked.get("eval.later_update") == "critic":
                raise UserError("eval.later_update=critic needs continuous actions. Use natural.")

    def iterate(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], key: Key
    ) -> tuple[State, Metrics]:
        """Each line acts on all tasks i at once."""
        lanes = self.config.train.episodes
        # θᵢ ← θ
        adaptation = RecordedAdaptation(self.variant, state, rollouts, tasks, lanes, key)
        # Sample Dᵢ from π(θᵢ).
        before = after = adaptation.sample().trajectories
        # With L2F, θᵢ ← γ(∇L(θ; Dᵢ), Dᵢ's rewards) θ, and sample Dᵢ again.
        batch = adaptation.start(before, updates_scale=True)
        for _ in range(self.inner_steps):
            # θᵢ ← θᵢ − α ∇L(θᵢ; Dᵢ)
            adaptation.step(batch)
            # Sample D′ᵢ from π(θᵢ).
            after = adaptation.sample().trajectories
            batch = adaptation.follow(after)
        # θ ← a TRPO step on Σᵢ L(θᵢ; D′ᵢ), differentiated through the steps above.
        return self._outer_step(adaptation, before, after)

    def adapt(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], lanes: int, key: Key
    ) -> Iterator[Stage]:
        return Adaptation(self.variant, state, rollouts, tasks, lanes, key).stages()

    def rehearse(self, state: State, rollouts: Rollouts) -> None:
        if self.model.inner.settings.module:
            key = Key(self.config.seed, "train", 1)
            tasks = self.variant.context.sample_tasks(self.config.train.tasks, key)
            self.iterate(state, rollouts, tasks[:REHEARSED_TASKS], key)

    def control_actors(
        self, state: State, rollouts: Rollouts, tasks: Sequence[Task], first: Stage
    ) -> dict[str, Actor]:
        if not self.model.inner.reads_gradients:
            return {}
        adaptation = Adaptation(self.variant, state, rollouts, tasks, 0, Key(0, "test"))
        adaptation.read(first.trajectories)
        return {"attenuated_start": adaptation.actor()}

    def lanes_and_steps(self, logged: int, steps: int | None) -> tuple[int, int]:
        if self.config.eval.demonstrations:
            raise UserError("eval.demonstrations needs a task. For logged episodes, set it to 0.")
        if logged < 2:
            raise UserError("A gradient step compares episodes with each other. Give two or more.")
        return logged, self.inner_steps if steps is None else steps

    def initial_state(self, key: Key) -> State:
        meta = self.model.initial_meta()
        scale = self.model.inner.embedding.initial_state(self.model.embedding_size(meta["initial"]))
        # Also beside a fixed rate, since an evaluation may leave that out.
        others = self.variant.optimiser.initial_state(meta) | {"log_kl_factor": torch.zeros(1)}
        learned = to_device(meta | others | scale, self.device)
        normaliser = initial_normaliser(self.config.policy, self.env.observation_scale)
        return learned | {"normaliser": normaliser.state()}

    def state_that_sampled(self, before: State, after: State) -> State:
        """L2F's scale takes in an iteration's embeddings before it is applied to them."""
        return before | self.model.inner.embedding.scale(after)

    def update_bytes(self, tasks: int, steps: int, is_training: bool) -> int:
        """A user's module counts as the MLP, since its activations are unknown until it runs."""
        inner_steps = self.inner_steps if is_training else 0
        batches = tasks * steps * self.env.step_bytes * (inner_steps + bool(self.variant.probe))
        widths = (self.spaces.features, *self.config.policy.hidden, self.spaces.action_size)
        weights = tasks * WEIGHT_COPIES * sum(a * b for a, b in itertools.pairwise(widths))
        at_once = self.pool.at_once(tasks, on_cpu=1)
        in_fisher = is_training * tasks * fisher_samples(steps, self.config.trpo.fisher_fraction)
        activations = max(at_once * steps * PASS_COPIES, in_fisher * FISHER_COPIES)
        return batches + 4 * (weights + activations * sum(widths[1:])) * max(1, inner_steps)

    def _outer_step(
        self, adaptation: RecordedAdaptation, *played: Trajectories
    ) -> tuple[State, Metrics]:
        sampled = adaptation.meta_batch(played[-1])
        outcome, optimiser = self._update(sampled, adaptation.state)
        meta = from_vector(outcome.parameters, sampled.meta, copy=True)
        normaliser = self._normaliser_after(adaptation, *played)
        size = self.variant.step_size.after_seeing(adaptation.state, partial(self._slopes, sampled))
        after = adaptation.state | meta | optimiser | normaliser | size
        return after, self._metrics(outcome, sampled)

    def _update(self, sampled: MetaBatch, state: State) -> tuple[Outcome, Tree]:
        loss, optimiser = self.variant.outer_loss, self.variant.optimiser
        with quick_products():
            objective = MetaObjective(loss, sampled, self.pool, optimiser.hessian_fraction)
            return optimiser.step(objective, state, sampled.iteration)

    def _slopes(self, sampled: MetaBatch) -> Tensor:
        def of_chunk(tasks: slice) -> Tensor:
            part = sampled.of_tasks(tasks)
            start = self.model.start(part.meta, part.features)
            return self.model.slopes(start, [start, *part.iterates][-1], part.batches[-1])

        return torch.cat(self.pool.map(of_chunk, chunks(self.pool, *sampled.batches[-1].size)))

    def _inner_kl(self, sampled: MetaBatch) -> float:
        """By which the first step moved the policies, as a mean over states and tasks."""
        support = sampled.supports[0]
        batch = support.subsample(fisher_samples(support.size[1], LOGGED_SHARE))
        old: Any = self.model.distribution(
            self.model.start(sampled.meta, sampled.features), batch.inputs
        )
        new = self.model.distribution(sampled.iterates[0], batch.inputs)
        return batch.mean(old.kl(new)).mean().item()

    def _normaliser_after(self, adaptation: Adaptation, *played: Trajectories) -> Tree:
        if self.config.policy.observations != "running":
            return {}
        normaliser = adaptation.normaliser
        tasks = (pair for one in played for pair in zip(one.observations, one.mask, strict=True))
        inputs = (normaliser(observations[mask]) for observations, mask in tasks)
        return {"normaliser": normaliser.after_seeing(inputs).state()}

    def _metrics(self, outcome: Outcome, sampled: MetaBatch) -> Metrics:
        gamma = self.model.inner.gamma(sampled.meta, sampled.features["embedding"])
        return {
            "kl": outcome.kl,
            "accepted": outcome.refusal is None,
            "backtracks": outcome.backtracks,
            **({"inner_kl": self._inner_kl(sampled)} if sampled.iterates else {}),
            **({"note": outcome.refusal} if outcome.refusal else {}),
            **({} if gamma is None else gamma_statistics(gamma, list(sampled.meta["initial"]))),
        }
