"""Updates on a GPU. Without one, torch's `meta` device shows where tensors are and who waits.

A meta tensor has a device and no values, so mixing it with a CPU tensor fails, as with CUDA, and
so does reading it back, which on CUDA would synchronise.
"""

import pytest
import torch
from helpers import NO_EVALUATION, TINY, first_batch, tiny_setup
from problems import Problem
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import metarl_l2f
from metarl_l2f.common.pool import TaskPool
from metarl_l2f.rl.algorithms.maml.adaptation import Adaptation
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.maths.trpo import TrpoSettings, natural_step, trpo_step
from metarl_l2f.rl.setup import Setup

METHODS = [
    {"inner_steps": 2},
    {"attenuation": "task"},
    {"attenuation": "static", "discrete": True},
    {"first_order": True},
    {"attenuation": "task", "warp": True, "outer": "emaml", "limit_unadapted": True},
    {"attenuation": "task", "replay": "noise"},
    {"adapted": "context", "learned_rates": "parameter"},
    {"modulation": True, "outer": "promp"},
]
LENGTHS = (3000, 2500, 900)  # long enough to be subsampled, and on a CPU cut into chunks


class Placement(TorchDispatchMode):
    """Records what crosses from the CPU, and the task axis of every matrix product."""

    def __init__(self):
        super().__init__()
        self.crossings, self.task_axes = [], set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if any(tensor.device.type == "cpu" and tensor.ndim for tensor in tensors):
            self.crossings.append(operation)
        if operation in (torch.ops.aten.bmm.default, torch.ops.aten.baddbmm.default):
            self.task_axes.add(len(args[1]))
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("method", METHODS)
def test_the_update_takes_all_tasks_at_once_on_the_device_and_reads_nothing_back(method):
    problem = Problem(lengths=LENGTHS, **method)
    problem.move("meta")
    with Placement() as placement:
        objective = problem.objective("meta")
        step = natural_step(objective, TrpoSettings(cg_iterations=2))
        measured = objective.loss_and_kl(objective.parameters + step)
    assert measured.is_meta
    assert (placement.crossings, placement.task_axes) == ([], {3})
    with pytest.raises(RuntimeError, match="meta tensors"):
        measured[0].item()


def test_a_batch_crosses_once_and_adaptation_stays_on_the_device():
    with tiny_setup(
        {"algo": "l2f_paper", "algo.name": "x", "algo.normalise_embedding": True}
    ) as cpu:
        batch = first_batch(cpu, episodes=3000)
        setup = Setup(cpu.config, cpu.rollouts, TaskPool(torch.device("meta"), 1))
    variant, state = setup.algorithm.variant, setup.initial_state()
    adaptation = Adaptation(variant, state, None, [None] * 3, 3000, Key(0, "train"))
    with Placement() as placement:
        adaptation.step(adaptation.start(batch, updates_scale=True))
    assert all(weight.is_meta for weight in adaptation.weights.values())
    # Observations, actions, log-probabilities, rewards and the mask.
    assert placement.crossings.count(torch.ops.aten._to_copy.default) == 5
    assert set(placement.crossings) <= {
        torch.ops.aten._to_copy.default,
        torch.ops.aten.lift_fresh.default,  # torch.from_numpy
    }
    assert placement.task_axes == {3}


@pytest.mark.cuda
@pytest.mark.parametrize("method", METHODS)
def test_cuda_gives_the_cpus_gradient_fisher_product_and_step(method):
    problem = Problem(lengths=LENGTHS, **method)
    cpu, cuda = problem.objective("cpu"), problem.objective("cuda")
    assert_close(cuda.gradient.cpu(), cpu.gradient)
    for fraction in (0.1, 1.0):
        product = cuda.fisher(fraction)(cuda.parameters)
        assert_close(product.cpu(), cpu.fisher(fraction)(cpu.parameters))
    settings = TrpoSettings(damping=1e-2)
    expected = trpo_step(cpu, settings).parameters
    assert_close(trpo_step(cuda, settings).parameters.cpu(), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.cuda
def test_cuda_does_not_synchronise_in_conjugate_gradient():
    objective = Problem(lengths=LENGTHS, attenuation="task").objective("cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        step = natural_step(objective, TrpoSettings())
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert step @ objective.gradient < 0


@pytest.mark.cuda
@pytest.mark.parametrize("algo", ["l2f", "rl2", "varibad", "pearl"])
def test_a_checkpoint_moves_between_cpu_and_gpu(algo):
    metarl_l2f.train(TINY | NO_EVALUATION | {"algo": algo, "out": "run", "device": "cuda"})
    for iterations, device in ((3, "cpu"), (4, "cuda")):
        more = {"resume": True, "train.iterations": iterations, "device": device}
        run = metarl_l2f.train({"out": "run"} | more)
    cpu, cuda = (run.evaluate({"device": device})["steps"][1] for device in ("cpu", "cuda"))
    assert cuda["mean"] == pytest.approx(cpu["mean"], rel=1e-2)
