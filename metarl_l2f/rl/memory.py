"""Refusing a batch that cannot fit, before any of it is allocated."""

import itertools

from metarl_l2f.machine import check_memory
from metarl_l2f.rl.experience import fisher_samples
from metarl_l2f.rl.learner import Learner

FLOAT_BYTES = 4
# Roughly the copies alive at the peak: of a batch besides those that the update keeps,
# of an activation in the graph of one inner step, and of a task's weights.
EXTRA_BATCH_COPIES = 3
ACTIVATION_COPIES = 7
WEIGHT_COPIES = 10


def step_bytes(learner: Learner) -> int:
    """Of one stored transition: observation, action, and four scalars."""
    spaces = learner.rollouts.info.spaces
    return FLOAT_BYTES * (spaces.features + spaces.action_size + 4)


def check_training_fits(learner: Learner) -> None:
    config = learner.config
    tasks, episodes = config.train.tasks, config.train.episodes
    _check_fits(learner, "train", tasks, episodes, config.algo.inner_steps)


def check_evaluation_fits(learner: Learner) -> None:
    """Evaluation takes its tasks in blocks, so one task has to fit."""
    _check_fits(learner, "eval", 1, learner.config.eval.episodes, inner_steps=0)


def _check_fits(learner: Learner, group: str, tasks: int, episodes: int, inner_steps: int) -> None:
    config, info, device = learner.config, learner.rollouts.info, learner.chunks.device
    samples = episodes * info.horizon
    batches = tasks * samples * step_bytes(learner) * (inner_steps + 1 + EXTRA_BATCH_COPIES)

    # A user's module is counted as the MLP, since its activations are unknown until it runs.
    widths = (info.spaces.features, *config.policy.hidden, info.spaces.action_size)
    weights = tasks * WEIGHT_COPIES * sum(a * b for a, b in itertools.pairwise(widths))
    in_one_pass = samples * (1 if device.type == "cpu" else tasks)
    in_fisher = tasks * fisher_samples(samples, config.trpo.fisher_fraction) if inner_steps else 0
    activations = max(in_one_pass, in_fisher) * sum(widths[1:]) * ACTIVATION_COPIES
    update = FLOAT_BYTES * (weights + activations) * max(1, inner_steps)

    keys = "train.tasks, train.episodes" if group == "train" else "eval.episodes"
    what = f"A batch of {tasks} × {episodes} episodes of {info.horizon} steps"
    check_memory(device, batches, update, what, f"{keys}, env.horizon or policy.hidden")
