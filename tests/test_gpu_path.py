"""Whole runs on a pretend GPU: placement, memory and the settings that CUDA gets."""

from pathlib import Path

import gpu_check
import pytest
import torch
from helpers import NO_EVALUATION, TINY, tiny_setup, untimed_metrics
from pretend_gpu import DEVICE, pretend_gpu

import metarl_l2f
from metarl_l2f.common import arithmetic
from metarl_l2f.common.pool import open_pool
from metarl_l2f.rl.algorithms.maml.algorithm import Maml
from metarl_l2f.rl.algorithms.maml.model import Model

# Between them these have every kind of piece. `make gpu-check` runs all the methods.
CASES = [
    *(f"RL {algo}" for algo in ("warp_l2f", "mmaml", "emaml", "oracle", "rl2", "varibad", "pearl")),
    "RL l2f, steps sized by KL",
    "RL rl2, with associations",
    *(f"supervised {algo}" for algo in ("mamlpp", "mmaml", "proto_maml_l2f", "nearest_neighbour")),
    *(f"supervised {algo}" for algo in ("leo_l2f", "metacrest_dropgrad_l2f")),
]
ON_GPU = TINY | NO_EVALUATION | {"algo": "maml", "train.tasks": 8, "device": "cuda"}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    gpu_check.write_data(folder := tmp_path_factory.mktemp("noise"))
    return gpu_check.cases(folder)


def test_the_pretend_gpu_refuses_what_cuda_would():
    with pretend_gpu():
        there = torch.ones(2).to(DEVICE)
        assert (there * torch.tensor(3.0)).cpu().tolist() == [3, 3]
        with pytest.raises(RuntimeError, match="both the CPU and the GPU"):
            there + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError), match="numpy"):
            there.numpy()


@pytest.mark.parametrize("case", CASES)
def test_a_run_trains_and_evaluates_as_on_the_cpu(case, cases):
    expected, _ = gpu_check.run(cases[case], "cpu")
    with pretend_gpu():
        scores, _ = gpu_check.run(cases[case], "cuda")
    assert scores == pytest.approx(expected, rel=1e-3)


def test_gpu_check_reports_a_tensor_on_the_wrong_device(cases, monkeypatch):
    start = Model.start
    monkeypatch.setattr(
        Model, "start", lambda *own: {n: w + torch.zeros(1) for n, w in start(*own).items()}
    )
    with pretend_gpu():
        assert gpu_check.check(cases["RL fomaml"])["result"].startswith("FAILS")


def test_gpu_check_says_when_there_is_no_gpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert gpu_check.main() == 0
    assert "There is no GPU" in capsys.readouterr().out


def test_a_gpu_takes_the_tasks_that_fit_in_its_free_memory():
    def chunk(free_bytes):
        with pretend_gpu(free_bytes), tiny_setup(ON_GPU | {"train.episodes": 1000}) as setup:
            setup.check_training_fits()
            return setup.algorithm.pool.chunk(8, on_cpu=0), sum(setup.training_bytes())

    _, whole = chunk(2**40)
    assert [chunk(free)[0] for free in (whole, whole - 1)] == [8, 4]
    with pytest.raises(metarl_l2f.UserError, match=r"free GPU memory.*train\.tasks"):
        chunk(whole // 100)


def test_running_out_of_memory_names_a_setting_with_which_the_run_resumes(command, monkeypatch):
    update = Maml._update

    def within_memory(self, sampled, state):
        if sampled.iteration == 2 and self.pool.gpu_tasks > 4:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return update(self, sampled, state)

    monkeypatch.setattr(Maml, "_update", within_memory)
    with pretend_gpu():
        status, _, error = command("train-rl", "out=run", *(f"{k}={v}" for k, v in ON_GPU.items()))
        assert status == 1
        assert "gpu_tasks=4" in error.splitlines()[0]
        assert "iteration 1 is saved" in error.splitlines()[1]
        assert command("train-rl", "out=run", "resume=true", "gpu_tasks=4").status == 0
    monkeypatch.setattr(Maml, "_update", update)
    metarl_l2f.train(ON_GPU | {"device": "cpu", "out": "whole"})
    resumed, whole = (
        [row["return_post"] for row in untimed_metrics(Path(n))] for n in ("run", "whole")
    )
    assert resumed == pytest.approx(whole, rel=1e-4)


def test_cuda_gets_full_precision_and_repeatable_kernels_only_during_a_run():
    def flags():
        cudnn = torch.backends.cudnn
        return cudnn.deterministic, cudnn.allow_tf32, torch.backends.cuda.matmul.fp32_precision

    before = flags()
    with pretend_gpu(), open_pool("cuda", 1):
        assert flags() == (True, False, "ieee")
    assert flags() == before


@pytest.mark.parametrize(("rounds_to", "is_used"), [(torch.float32, True), (torch.bfloat16, False)])
def test_onednn_is_chosen_on_amds_avx512_only_if_it_keeps_single_precision(
    rounds_to, is_used, monkeypatch
):
    def product(left, right):
        return torch.matmul(left, right).to(
            rounds_to if left.dtype == torch.float32 else left.dtype
        )

    monkeypatch.setattr(arithmetic, "cpu_name", lambda: "AMD EPYC")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(
        arithmetic, "_onednn", lambda: arithmetic._precision(torch.backends.mkldnn.matmul, "ieee")
    )
    monkeypatch.setattr(torch.Tensor, "__matmul__", product)
    assert arithmetic._onednn_suits.__wrapped__() is is_used
