"""Whole runs of VariBAD and PEARL: their replay buffers, resuming, and what users do with them."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from helpers import NO_EVALUATION, TINY, assert_same_run, checkpoint_of, read_csv

import metarl_l2f
from metarl_l2f.envs.nav2d import Navigation
from metarl_l2f.runs import checkpoints

METHODS = {
    "varibad": {"algo": "varibad", "algo.memory": 7, "algo.belief_steps": 2, "algo.epochs": 1},
    "pearl": {"algo": "pearl", "algo.updates": 2, "algo.rounds": 2, "algo.resample_every": 5},
}
PENDULUM = {"env": "gym", "env.id": "Pendulum-v1", "env.vary.g": [2.0, 15.0], "workers": 1}
# An iteration on navigation has 3 × 4 × 8 rows of 9 numbers, so two of them fit.
SMALL_BUFFER = {"algo.buffer_megabytes": 0.008, "train.iterations": 5, "env.goal_range": [3, 4]}


@pytest.fixture(params=METHODS)
def method(request):
    return TINY | NO_EVALUATION | METHODS[request.param]


def parts(run):
    return {int(file.stem): file.stat() for file in Path(run, "replay").iterdir()}


def test_the_buffer_keeps_to_its_bound_and_each_part_is_written_once(method):
    seen = []
    metarl_l2f.train(method | SMALL_BUFFER | {"out": "run"}, lambda row: seen.append(parts("run")))
    assert [sorted(files) for files in seen] == [[1], [1, 2], [2, 3], [3, 4], [4, 5]]
    for iteration, (before, after) in enumerate(pairwise(seen), start=1):
        assert before[iteration].st_ino == after[iteration].st_ino
    assert not any("replay" in name for name in checkpoint_of("run", "last").tensors)


def test_a_run_that_dies_between_its_buffer_and_its_checkpoint_resumes_as_an_unbroken_one(
    method, monkeypatch
):
    save, choices = checkpoints.CheckpointWriter.save, method | SMALL_BUFFER

    def dying(self, name, progress, state):
        if (name, progress.iteration) == ("last", 4):
            raise KeyboardInterrupt
        save(self, name, progress, state)

    metarl_l2f.train(choices | {"out": "whole", "workers": 2})
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.CheckpointWriter, "save", dying)
        with pytest.raises(KeyboardInterrupt):
            metarl_l2f.train(choices | {"out": "broken", "workers": 1})
    assert sorted(parts("broken")) == [2, 3, 4]
    metarl_l2f.train({"out": "broken", "resume": True, "workers": 1})
    assert_same_run("whole", "broken")


@pytest.mark.parametrize(
    "env",
    [{"env": "walker_params"}, pytest.param(PENDULUM, marks=pytest.mark.slow)],
    ids=["threads", "processes"],
)
def test_the_workers_change_nothing(method, env):
    for workers in (1, 2):
        metarl_l2f.train(method | env | {"out": str(workers), "workers": workers, "train.tasks": 5})
    assert_same_run("1", "2")


@pytest.mark.parametrize(
    "keys",
    [
        {
            "algo": "varibad",
            "algo.memory": 16,
            "algo.decoder_hidden": [16],
            "algo.rate": 0.01,
            "algo.epochs": 2,
        },
        {
            "algo": "pearl",
            "algo.updates": 40,
            "algo.context_steps": 8,
            "algo.rate": 0.005,
            "algo.update_tasks": 8,
            "algo.batch": 16,
        },
    ],
    ids=METHODS,
)
def test_it_learns_to_go_where_the_rewards_say(keys, monkeypatch):
    goals = [{"goal": [0.4, 0]}, {"goal": [-0.8, 0]}]
    monkeypatch.setattr(Navigation, "sample_tasks", lambda self, count, *_: goals * (count // 2))
    sizes = {"env.horizon": 8, "policy.hidden": [32], "train.iterations": 12, "train.tasks": 32}
    results = metarl_l2f.train(
        keys | sizes | NO_EVALUATION | {"advantage.discount": 0.7, "workers": 1}
    ).evaluate({"eval.tasks": 4, "eval.steps": 1})
    # The goals are 1.2 apart, so no policy that ignores the task earns more than 8 × −0.6.
    assert results["steps"][1]["mean"] > -3.5


def test_only_resuming_needs_the_buffer(command):
    run = metarl_l2f.train(TINY | NO_EVALUATION | METHODS["pearl"] | {"out": "run"})
    Path("run/replay/0000001.safetensors").unlink()
    assert [step["episodes"] for step in run.evaluate()["steps"]] == [0, 1]
    assert (
        "Restore the run's replay folder"
        in command("train-rl", "out=run", "resume=true", "train.iterations=3").err
    )


def test_logged_episodes_give_the_memory_that_playing_them_did(method):
    run = metarl_l2f.train(method | {"eval.episodes": 1})
    live = run.adapt({"goal": [2, 2]}, steps=2)
    logged, unadapted = run.adapt(episodes=live.episodes[:2]), run.adapt({"goal": [2, 2]}, steps=0)
    np.testing.assert_allclose(logged._memory.carry, live._memory.carry, atol=1e-4)
    assert not np.allclose(unadapted._memory.carry, live._memory.carry, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("keys", [*METHODS.values(), {"algo": "rl2", "algo.associations": 3}])
def test_an_export_acts_as_the_agent_does(keys, command):
    run = metarl_l2f.train(TINY | NO_EVALUATION | keys | PENDULUM | {"policy.output_scale": 1.0})
    assert (
        command(
            "export", f"run={run.path}", "task.g=5", "steps=1", "out=p.onnx", "workers=1"
        ).status
        == 0
    )
    agent, policy, rng = (
        run.adapt({"g": 5}),
        onnxruntime.InferenceSession("p.onnx"),
        np.random.default_rng(0),
    )
    memory = np.zeros((4, policy.get_inputs()[1].shape[1]), np.float32)
    reward, starts = np.zeros(4, np.float32), np.ones(4, bool)
    for _ in range(9):
        seen = rng.normal(size=(4, 3)).astype(np.float32)
        inputs = {"observation": seen, "memory": memory, "reward": reward, "starts": starts}
        action, memory = policy.run(None, inputs)
        np.testing.assert_allclose(action, agent.act(seen), atol=1e-4)
        reward, starts = rng.normal(size=4).astype(np.float32), rng.random(4) < 0.2
        agent.observe(reward, starts)


@pytest.mark.slow
def test_it_is_tuned_and_filmed_on_a_users_problem(method, command):
    words = [
        f"{key}={value}"
        for key, value in (method | PENDULUM).items()
        if key != "eval.after_training"
    ]
    assert command("tune", *words, "tune.trials=2", "out=tuned").status == 0
    trials = read_csv("tuned/trials.csv")
    for column in ("algo.rate", "algo.kl_weight", "validation_return"):
        assert len({trial[column] for trial in trials}) == 2
    run = metarl_l2f.train(method | {"env": "semicircle"})
    assert "task_1.mp4" in command("render", f"run={run.path}", "video.tasks=1").out
