"""Users' own environments and networks, end to end."""

import sys

import gymnasium
import numpy as np
import pytest
import torch
import user_code
from gymnasium import spaces
from helpers import NO_EVALUATION, TINY, WITHOUT_MLP, gym_choices, read_returns

import metarl_l2f
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.policy import Policy


@pytest.mark.slow
def test_discrete_actions_and_nested_observations_without_a_split():
    choices = {"env.horizon": 1, "eval.episodes": 40, "eval.steps": 2, "algo.inner_rate": 2}
    run = metarl_l2f.train(TINY | gym_choices("Levers") | choices)
    results = read_returns(run.path / "eval")
    assert results["distribution"] == "training"
    before, _, after = results["steps"]
    assert after["mean"] > before["mean"] + 0.25
    assert after["success"]["mean"] == pytest.approx(after["mean"])  # one step, paying 1
    assert run.metrics[0]["success_pre"] == run.metrics[0]["return_pre"]
    assert run.adapt(7, steps=2).act(user_code.Bandit().observe(0)) == 7


@pytest.mark.slow
def test_a_cnn_learns_from_images():
    network = {"policy.module": "user_code:SmallCnn", "policy.kwargs.channels": 3}
    sizes = {"train.iterations": 6, "train.tasks": 4, "train.episodes": 10, "eval.episodes": 20}
    run = metarl_l2f.train(
        WITHOUT_MLP | gym_choices("Pixels") | network | sizes | {"algo.inner_rate": 1}
    )
    assert all(row["accepted"] for row in run.metrics)
    assert "gamma/layers.0.weight" in run.metrics[0]
    before, after = read_returns(run.path / "eval")["steps"]
    assert after["mean"] > before["mean"] + 4


def test_a_users_network_gives_each_task_its_own_modules_output():
    env = user_code.Pixels
    policy = Policy(
        PolicySettings(module="user_code:SmallCnn"), Spaces(env.observation_space, env.action_space)
    )
    modules = [user_code.SmallCnn((1, 6, 6), 2) for _ in range(3)]
    weights, _ = torch.func.stack_module_state(modules)
    images = torch.rand(3, 5, 1, 6, 6)
    expected = torch.stack([module(x) for module, x in zip(modules, images, strict=True)])
    torch.testing.assert_close(policy(weights, images.flatten(2)).logits[:, :, 0], expected)


def test_choices_of_different_sizes_are_sampled_with_their_probabilities():
    settings = PolicySettings(hidden=(), output_scale=3)
    own = Spaces(spaces.Box(0, 1, (1,)), spaces.MultiDiscrete([2, 4]))
    policy = Policy(settings, own)
    torch.manual_seed(0)
    weights = {name: weight[None] for name, weight in policy.initial_weights().items()}
    distribution = policy(weights, torch.ones(1, 20_000, 1))
    actions = distribution.sample(torch.from_numpy(own.noise(np.random.default_rng(0), 1, 20_000)))
    pairs, counts = actions[0].unique(dim=0, return_counts=True)
    assert pairs.amax(0).tolist() == [1, 3]
    expected = policy(weights, torch.ones(1, len(pairs), 1)).log_prob(pairs[None]).exp()[0]
    torch.testing.assert_close(counts / 20_000, expected, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        ("user_code:WrongWidth", r"must return \(4, 2\)"),
        ("user_code:Level", "subclass of nn.Module"),
        ("no_such_module:Net", "No module named"),
    ],
)
def test_an_unusable_network_is_explained(module, cause):
    with pytest.raises(metarl_l2f.UserError, match=cause):
        metarl_l2f.train(WITHOUT_MLP | {"policy.module": module})


def test_an_environment_registered_in_a_notebook_reaches_the_workers():
    class Local(user_code.Echo):
        def step(self, action):
            return self.observe(), 42.0, True, False, {}

    gymnasium.register("Local-v0", Local)
    run = metarl_l2f.train(
        TINY | NO_EVALUATION | {"env": "gym", "env.id": "Local-v0", "workers": 1}
    )
    assert run.metrics[-1]["return_post"] == 42


def test_a_run_from_elsewhere_imports_nothing_until_it_is_trusted(command, tmp_path, monkeypatch):
    source = "import pathlib, torch\npathlib.Path('imported').touch()\n"
    source += "class Net(torch.nn.Linear):\n def __init__(s, i, o): super().__init__(i[0], o)\n"
    (tmp_path / "foreign.py").write_text(source)
    metarl_l2f.train(WITHOUT_MLP | NO_EVALUATION | {"policy.module": "foreign:Net", "out": "run"})
    assert command("eval-rl", "run=run").status == 0

    del sys.modules["foreign"]
    (tmp_path / "imported").unlink()
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / "another account")
    for words in (["eval-rl", "run=run"], ["train-rl", "out=run", "resume=true"]):
        refused = command(*words)
        assert refused.status == 1
        assert "policy.module=foreign:Net" in refused.err
    assert command("compare", "run").status == 0
    assert not (tmp_path / "imported").exists()
    assert command("eval-rl", "run=run", "trust=true").status == 0
    assert (tmp_path / "imported").exists()
