"""Refusing a batch that cannot fit, before any of it is allocated."""

import itertools

from metarl_l2f.machine import check_memory
from metarl_l2f.rl.experience import fisher_samples
from metarl_l2f.rl.learner import Learner

FLOAT_BYTES = 4
# The copies alive at the peak, as benchmarks/memory.py checks them: of a batch besides those that
# the update keeps, of an activation in one inner step's graph and in that of Fisher products, and
# of a task's weights.
EXTRA_BATCH_COPIES = 7
PASS_COPIES, FISHER_COPIES = 5, 10
WEIGHT_COPIES = 14


def step_bytes(learner: Learner) -> int:
    """Of one stored transition: observation, action, and four scalars."""
    spaces = learner.rollouts.info.spaces
    return FLOAT_BYTES * (spaces.features + spaces.action_size + 4)


def training_bytes(learner: Learner) -> tuple[int, int]:
    """The peaks of an iteration's episodes and of its update."""
    config = learner.config
    return _bytes(learner, config.train.tasks, config.train.episodes, config.algo.inner_steps)


def check_training_fits(learner: Learner) -> None:
    train = learner.config.train
    _check(
        learner, training_bytes(learner), train.tasks, train.episodes, "train.tasks, train.episodes"
    )


def check_evaluation_fits(learner: Learner) -> None:
    """Evaluation takes its tasks in blocks, so one task has to fit."""
    episodes = learner.config.eval.episodes
    _check(learner, _bytes(learner, 1, episodes, inner_steps=0), 1, episodes, "eval.episodes")


def _check(learner: Learner, needs: tuple[int, int], tasks: int, episodes: int, keys: str) -> None:
    what = f"A batch of {tasks} × {episodes} episodes of {learner.rollouts.info.horizon} steps"
    check_memory(learner.chunks.device, *needs, what, f"{keys}, env.horizon or policy.hidden")


def _bytes(learner: Learner, tasks: int, episodes: int, inner_steps: int) -> tuple[int, int]:
    config, info, device = learner.config, learner.rollouts.info, learner.chunks.device
    samples = episodes * info.horizon
    batches = (
        tasks
        * samples
        * step_bytes(learner)
        * (inner_steps + 1 + learner.method.probes + EXTRA_BATCH_COPIES)
    )

    # A user's module is counted as the MLP, since its activations are unknown until it runs.
    widths = (info.spaces.features, *config.policy.hidden, info.spaces.action_size)
    weights = tasks * WEIGHT_COPIES * sum(a * b for a, b in itertools.pairwise(widths))
    in_one_pass = samples * (min(tasks, learner.chunks.threads) if device.type == "cpu" else tasks)
    in_fisher = tasks * fisher_samples(samples, config.trpo.fisher_fraction) if inner_steps else 0
    activations = max(in_one_pass * PASS_COPIES, in_fisher * FISHER_COPIES) * sum(widths[1:])
    return batches, FLOAT_BYTES * (weights + activations) * max(1, inner_steps)
