"""Refusing a batch that cannot fit, before any of it is allocated."""

import math

from metarl_l2f.machine import check_memory
from metarl_l2f.supervised.learner import Learner

FLOAT_BYTES = 4
# The copies alive at the peak, as benchmarks/memory.py checks them: of a batch's inputs, of an
# activation in the graph of an inner step and of a plain pass, of a task's weights for each step,
# and of the meta-parameters.
INPUT_COPIES = 3
STEP_COPIES, PASS_COPIES = 7, 3
WEIGHT_COPIES, META_COPIES = 2, 6
# Warp's own objective takes each step a second time.
WARP_FACTOR = 1.3
# What LEO's relation network keeps for each pair of support examples.
PAIR_VALUES = 1500


def training_bytes(learner: Learner) -> tuple[int, int]:
    """The peaks of an iteration's examples and of its update."""
    config = learner.config
    sizes = learner.tasks.sizes(config.task.query_count)
    return _bytes(learner, config.train.tasks, *sizes, config.algo.inner_steps)


def check_training_fits(learner: Learner) -> None:
    config = learner.config
    sizes = learner.tasks.sizes(config.task.query_count)
    keys = (
        f"train.tasks, {_support_key(learner)}, task.queries, algo.inner_steps or the model's size"
    )
    _check_fits(learner, config.train.tasks, *sizes, config.algo.inner_steps, keys)


def check_evaluation_fits(learner: Learner) -> None:
    """Evaluation takes its tasks in blocks and keeps no graph, so one step of one has to fit."""
    sizes = learner.tasks.sizes(learner.config.eval_queries)
    _check_fits(learner, 1, *sizes, 1, f"{_support_key(learner)} or eval.queries")


def check_prediction_fits(learner: Learner, support: int, query: int) -> None:
    _check_fits(learner, 1, support, query, 1, "the number of pictures in the largest class")


def _support_key(learner: Learner) -> str:
    return "task.max_support" if learner.tasks.is_ragged else "task.shots"


def _check_fits(
    learner: Learner, tasks: int, support: int, query: int, steps: int, keys: str
) -> None:
    what = f"A batch of {tasks} × ({support} + {query}) examples"
    check_memory(learner.pool.device, *_bytes(learner, tasks, support, query, steps), what, keys)


def _bytes(learner: Learner, tasks: int, support: int, query: int, steps: int) -> tuple[int, int]:
    method, pool, algo = learner.method, learner.pool, learner.config.algo
    inputs = tasks * (support + query) * math.prod(method.shape.inputs) * INPUT_COPIES

    query_passes = steps if algo.multi_step_iterations or algo.warp else 1
    # A first-order step's graph is gone before the next is built.
    support_copies = PASS_COPIES if algo.first_order else steps * STEP_COPIES
    passes = support * support_copies + query * query_passes * PASS_COPIES
    one_task = passes * method.network.activations + method.weight_count * steps * WEIGHT_COPIES
    if learner.config.model.backbone == "leo":
        one_task += support**2 * PAIR_VALUES
    chunk = learner.chunk_size(support + query) if pool.device.type == "cpu" else tasks
    chunk = 1 if learner.tasks.is_ragged else chunk
    at_once = min(tasks, chunk * pool.threads)
    gradients = math.ceil(tasks / chunk) + META_COPIES
    update = (
        round(at_once * one_task * (WARP_FACTOR if algo.warp else 1))
        + gradients * method.weight_count
    )
    return FLOAT_BYTES * inputs, FLOAT_BYTES * update
