import numpy as np
import pytest
import torch
from helpers import TINY, tiny_setup

import metarl_l2f
from metarl_l2f.common.tensors import for_tasks
from metarl_l2f.rl.evaluation import validation_return
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.scoring import play

TASK, KEY = {"velocity": 1.0}, Key(0, "test")


@pytest.mark.parametrize("algo", ["l2f", "rl2"])
def test_deterministic_episodes_are_what_the_adapted_agent_earns_without_noise(algo):
    sizes = {"eval.episodes": 1, "eval.steps": 2} if algo == "rl2" else {"eval.steps": 2}
    run = metarl_l2f.train(
        TINY | sizes | {"out": "run", "algo": algo, "eval.after_training": False}
    )
    results = run.evaluate({"eval.deterministic_episodes": 3})
    task = run.sample_tasks(TINY["eval.tasks"])[0]
    agent, position, total = run.adapt(task, steps=2), np.zeros(2), 0
    for _ in range(TINY["env.horizon"]):
        position = position + 0.1 * agent.act(position).clip(-1, 1)
        agent.observe(reward := -np.linalg.norm(position - task["goal"]))
        total += reward
    assert results["tasks"][0]["returns"][2] == pytest.approx(total, abs=1e-4)
    scoring = metarl_l2f.load_run("run", {"eval.deterministic_episodes": 3})
    assert scoring.adapt(task, steps=2).returns[2] == pytest.approx(total, abs=1e-4)
    assert results["notes"] == ["Each step is scored on 3 more episode(s), without noise."]
    used = [[step["episodes"] for step in one["steps"]] for one in (results, run.evaluate())]
    assert used[0] == used[1]


def test_validation_does_not_depend_on_how_the_evaluation_scores():
    found = []
    for keys in ({}, {"eval.deterministic_episodes": 1}):
        with tiny_setup(keys) as setup:
            found.append(validation_return(setup, setup.initial_state()))
    assert found[0] == found[1]


def test_an_environment_with_random_starts_plays_every_deterministic_episode():
    with tiny_setup({"env": "halfcheetah_vel", "eval.deterministic_episodes": 3}) as setup:
        actor = next(
            setup.algorithm.adapt(setup.initial_state(), setup.rollouts, [TASK], 4, KEY)
        ).actor
        assert len(set(play(setup, actor, [TASK], 4, KEY).returns().flat)) == 3


def test_the_policys_floor_on_its_noise_holds_in_rollouts_and_updates():
    with tiny_setup({"algo": "maml", "policy.min_std": 0.8}) as setup:
        state = setup.initial_state()
        state["initial"]["log_std"] -= 5
        played = next(setup.algorithm.adapt(state, setup.rollouts, [{"goal": [9, 9]}], 500, KEY))
        weights = for_tasks(state["initial"], 1)
        policy = setup.algorithm.model.policy(weights, torch.zeros(1, 1, 2))
    assert played.trajectories.actions[0, :, 0, 0].std() == pytest.approx(0.8, abs=0.05)
    np.testing.assert_allclose(policy.log_std.exp(), 0.8, rtol=1e-6)
