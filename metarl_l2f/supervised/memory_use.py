"""Refusing a batch that cannot fit, before any of it is allocated."""

import math

from metarl_l2f.common.machine import check_memory
from metarl_l2f.supervised.setup import Setup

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


def training_bytes(setup: Setup) -> tuple[int, int]:
    """The peaks of an iteration's examples and of its update."""
    config = setup.config
    sizes = setup.tasks.sizes(config.task.query_count)
    return _bytes(setup, config.train.tasks, *sizes, config.algo.inner_steps)


def check_training_fits(setup: Setup) -> None:
    config = setup.config
    sizes = setup.tasks.sizes(config.task.query_count)
    keys = f"train.tasks, {_support_key(setup)}, task.queries, algo.inner_steps or the model's size"
    setup.pool.fit(config.train.tasks, lambda: training_bytes(setup))
    _check_fits(setup, config.train.tasks, *sizes, config.algo.inner_steps, keys)


def check_evaluation_fits(setup: Setup) -> None:
    """Evaluation takes its tasks in blocks and keeps no graph, so one step of one has to fit."""
    sizes = setup.tasks.sizes(setup.config.eval_queries)
    _check_fits(setup, 1, *sizes, 1, f"{_support_key(setup)} or eval.queries")


def check_prediction_fits(setup: Setup, support: int, query: int) -> None:
    _check_fits(setup, 1, support, query, 1, "the number of pictures in the largest class")


def _support_key(setup: Setup) -> str:
    return "task.max_support" if setup.tasks.is_ragged else "task.shots"


def _check_fits(setup: Setup, tasks: int, support: int, query: int, steps: int, keys: str) -> None:
    what = f"A batch of {tasks} × ({support} + {query}) examples"
    check_memory(setup.pool.device, *_bytes(setup, tasks, support, query, steps), what, keys)


def _bytes(setup: Setup, tasks: int, support: int, query: int, steps: int) -> tuple[int, int]:
    method, pool, algo = setup.method, setup.pool, setup.config.algo
    inputs = tasks * (support + query) * math.prod(method.shape.inputs) * INPUT_COPIES

    query_passes = steps if algo.multi_step_iterations or algo.warp else 1
    # A first-order step's graph is gone before the next is built.
    support_copies = PASS_COPIES if algo.first_order else steps * STEP_COPIES
    passes = support * support_copies + query * query_passes * PASS_COPIES
    one_task = passes * method.network.activations + method.weight_count * steps * WEIGHT_COPIES
    if setup.config.model.backbone == "leo":
        one_task += support**2 * PAIR_VALUES
    on_cpu = setup.chunk_size(support + query)
    chunk, at_once = pool.chunk(tasks, on_cpu), pool.at_once(tasks, on_cpu)
    if setup.tasks.is_ragged:
        chunk, at_once = 1, min(tasks, pool.threads)
    gradients = math.ceil(tasks / chunk) + META_COPIES
    update = (
        round(at_once * one_task * (WARP_FACTOR if algo.warp else 1))
        + gradients * method.weight_count
    )
    return FLOAT_BYTES * inputs, FLOAT_BYTES * update
