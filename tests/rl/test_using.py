"""Using an adapted policy: acting, logged episodes and ONNX."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from helpers import NO_EVALUATION, ROOT, TINY, WITHOUT_MLP, stages, tiny_setup

import metarl_l2f
from metarl_l2f import UserError
from metarl_l2f.rl.episodes import Logged, read_episodes
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.replay import Replay

GOAL = {"goal": [0.4, -0.3]}
POINTS = np.random.default_rng(0).uniform(-0.5, 0.5, (6, 2)).astype(np.float32)
CONSOLE = {"env": "gym", "env.id": "user_code:Console-v0", "env.vary.wanted": [-1, 1], "workers": 1}
PENDULUM = {"env": "gym", "env.id": "Pendulum-v1", "env.vary.g": [2.0, 15.0], "workers": 1}


def trained(keys):
    return metarl_l2f.train(TINY | NO_EVALUATION | keys)


@pytest.fixture(scope="module")
def navigator():
    return metarl_l2f.load_run("shipped:nav2d", {"device": "cpu", "eval.episodes": 20})


@pytest.fixture(scope="module")
def agent(navigator):
    return navigator.adapt(GOAL)


def return_of(agent):
    env = gymnasium.make("metarl_l2f/Navigation2D-v0")
    env.unwrapped.set_task(GOAL)
    (observation, _), total = env.reset(seed=0), 0
    for _ in range(100):
        observation, reward, *_ = env.step(agent.act(observation))
        total += reward
    return total


def test_act_takes_batches_and_a_seed(agent):
    one_by_one = [agent.act(point) for point in POINTS]
    np.testing.assert_allclose(agent.act(POINTS), one_by_one, atol=1e-6)
    sample = agent.act(POINTS, seed=1)
    np.testing.assert_array_equal(sample, agent.act(POINTS, np.random.default_rng(1)))
    assert not np.allclose(sample, agent.act(POINTS, seed=2))
    assert not np.allclose(agent.act(POINTS, seed=0), one_by_one)
    with pytest.raises(UserError, match="shape"):
        agent.act(np.zeros((4, 3)))


def test_each_row_of_a_batch_has_its_own_memory():
    run = trained({"algo": "rl2"})
    together, alone = run.adapt(GOAL), run.adapt(GOAL)
    for rewards in ([0, -1, -5], [0, 0, 0]):
        batch, single = together.act(POINTS[:3]), alone.act(POINTS[2])
        np.testing.assert_allclose(batch[2], single, atol=1e-6)
        together.observe(rewards, [False, False, True])
        alone.observe(rewards[2], True)
    with pytest.raises(UserError, match="each of 3 rows"):
        together.act(POINTS)


def test_sampled_episodes_are_the_environments_own(agent):
    batches = [[one for one in agent.episodes if one["batch"] == number] for number in range(3)]
    assert list(map(len, batches)) == [5, 15, 20]  # L2F splits its first batch
    means = [np.mean([one["rewards"].sum() for one in batch]) for batch in batches[::2]]
    assert means == pytest.approx(agent.returns)
    first = agent.episodes[0]
    distances = np.linalg.norm(first["observations"][1:] - GOAL["goal"], axis=1)
    np.testing.assert_allclose(first["rewards"], -distances, atol=1e-5)


def test_logged_episodes_adapt_a_policy_in_every_form(navigator, agent):
    logged = [one for one in agent.episodes[:20] if len(one["rewards"]) == 100]
    adapted = navigator.adapt(episodes=logged)
    assert return_of(adapted) > return_of(navigator.adapt(GOAL, steps=0)) / 2
    assert (adapted.returns, adapted.episodes) == ([], [])

    fields = "observations", "actions", "rewards"
    stacked = {name: np.stack([one[name][:100] for one in logged]) for name in fields}
    joined = {name: np.concatenate(array) for name, array in stacked.items()}
    joined["timeouts"] = np.arange(len(joined["rewards"])) % 100 == 99
    np.savez("logged.npz", **joined)
    for form in (stacked, joined, "logged.npz", [tuple(map(one.get, fields)) for one in logged]):
        np.testing.assert_array_equal(
            navigator.adapt(episodes=form).act(POINTS), adapted.act(POINTS)
        )


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["maml", "rl2"])
def test_logged_discrete_episodes_give_the_agent_that_sampled_them(algo):
    run = trained(CONSOLE | {"algo": algo, "policy.output_scale": 3.0})
    live = run.adapt({"wanted": 1})
    logged = run.adapt(episodes=live.episodes[: 4 if algo == "maml" else 1])
    seen = [row for one in live.episodes * 10 for row in live._spaces.rows(one["observations"])]
    expected, unadapted = (one.act(seen, seed=0) for one in (live, run.adapt({"wanted": 1}, 0)))
    np.testing.assert_array_equal(logged.act(seen, seed=0), expected)
    assert not np.array_equal(unadapted, expected)


def test_clipped_actions_are_replaced_by_draws_that_end_there():
    with tiny_setup({"algo": "maml"}) as setup:
        (stage,), spaces = stages(setup, 1, 400, 0), setup.rollouts.info.spaces
    played = stage.trajectories
    rows = zip(
        played.observations[0, :, 0], played.actions[0, :, 0], played.rewards[0, :, 0], strict=True
    )
    logged = [Logged(seen, actions.clip(-1, 1), rewards) for seen, actions, rewards in rows]
    again = Replay(logged, spaces).collect(stage.actor, [None], 400, 1, Key(0, "test"))
    inside = abs(played.actions) < 1
    np.testing.assert_allclose(again.actions[inside], played.actions[inside], atol=1e-5)
    assert (again.actions[~inside] * np.sign(played.actions[~inside]) >= 1).all()
    assert again.actions.std() == pytest.approx(played.actions.std(), rel=0.02)


@pytest.mark.slow
def test_a_minari_dataset_is_read(monkeypatch, tmp_path):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, rewards = gymnasium.make("Pendulum-v1"), np.arange(15.0).reshape(3, 5)
    steps = {"observations": np.zeros((6, 3), np.float32), "actions": np.ones((5, 1), np.float32)}
    ends = {"terminations": [False] * 5, "truncations": [False] * 4 + [True]}
    buffers = [EpisodeBuffer(rewards=list(own), **steps, **ends) for own in rewards]
    with pytest.warns(UserWarning, match="None"):  # of the author and so on
        dataset = minari.create_dataset_from_buffers("mine/swings-v0", buffers, env)
    with tiny_setup(PENDULUM) as setup:
        spaces = setup.rollouts.info.spaces
    for form in (dataset, "mine/swings-v0", tmp_path / "mine/swings-v0"):
        logged = read_episodes(form, spaces)
        np.testing.assert_allclose([one.rewards for one in logged], rewards, rtol=1e-6)
        assert (logged[0].actions == 0.5).all()  # of a torque within ±2


EPISODE = {"observations": np.zeros((3, 2)), "actions": np.zeros((3, 2)), "rewards": np.ones(3)}


@pytest.mark.parametrize(
    ("episodes", "message"),
    [
        ([], "holds no episode"),
        (3, "Give a list"),
        ([EPISODE], "two or more"),
        ([EPISODE, {"observations": []}], "episode 1 cannot be used. There are no actions"),
        ([EPISODE | {"rewards": np.ones(5)}], "3 observations, 5 rewards"),
        ([EPISODE | {"observations": np.zeros((3, 4))}], "Give an observation of Box"),
        ([EPISODE | {"rewards": [0, np.nan, 0]}], "NaN"),
        ("missing.npz", "cannot be read"),
    ],
)
def test_bad_episodes_are_named(navigator, episodes, message):
    with pytest.raises(UserError, match=message):
        navigator.adapt(episodes=episodes)


def test_a_file_of_episodes_is_never_unpickled(navigator):
    np.savez("objects.npz", **EPISODE | {"actions": np.array([{}, {}, {}])})
    with pytest.raises(UserError, match="plain arrays"):
        navigator.adapt(episodes="objects.npz")


def test_an_export_acts_as_the_agent_does_without_this_package(command):
    run = trained(PENDULUM | {"policy.output_scale": 1.0})
    assert command("export", f"run={run.path}", "task.g=5", "workers=1").status == 0
    seen = np.random.default_rng(0).normal(size=(7, 3)).astype(np.float32)
    np.save("seen.npy", seen)
    program = (
        "import sys, numpy, onnxruntime; policy = onnxruntime.InferenceSession(sys.argv[1]); "
        "numpy.save('acted.npy', policy.run(None, {'observation': numpy.load('seen.npy')})[0]); "
        "assert not {'torch', 'metarl_l2f'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", program, file := run.path / "export/policy.onnx"], check=True
    )
    expected = run.adapt({"g": 5}).act(seen)
    np.testing.assert_allclose(np.load("acted.npy"), expected, atol=1e-5)
    assert expected.std() > 0.1
    assert str(ROOT).encode() not in file.read_bytes()


@pytest.mark.slow
def test_an_exported_memory_goes_on_as_the_agents_does(command):
    run = trained(CONSOLE | {"algo": "rl2", "policy.output_scale": 10.0, "env.horizon": 4})
    words = f"run={run.path}", "task={wanted:1}", "steps=2", "noise=true", "out=p.onnx", "workers=1"
    assert "Input observation.rest.0: int64 [batch, 2]" in command("export", *words).out
    agent, policy = run.adapt({"wanted": 1}, steps=2), onnxruntime.InferenceSession("p.onnx")
    memory, reward, starts = (
        np.zeros((5, 67), np.float32),
        np.zeros(5, np.float32),
        np.ones(5, bool),
    )
    for seed, episode in enumerate(agent.episodes):
        seen, rng = episode["observations"], np.random.default_rng(seed)
        parts = seen["dial"], seen["lamp"], seen["rest"][0], seen["rest"][1].astype(np.float32)
        inputs = *parts, memory, reward, starts, rng.gumbel(size=(5, 6)).astype(np.float32)
        names = [one.name for one in policy.get_inputs()]
        action, memory = policy.run(None, dict(zip(names, inputs, strict=True)))
        np.testing.assert_array_equal(action, agent.act(seen, seed=seed))
        np.testing.assert_allclose(memory[:, 1:65], agent._memory.carry[0], atol=1e-5)
        reward, starts = rng.normal(size=5).astype(np.float32), rng.random(5) < 0.3
        agent.observe(reward, starts)


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [{"algo": name} for name in ("warp_l2f", "context", "mmaml", "oracle", "scratch")]
    + [{"policy.module": f"faulty_code:{name}"} for name in ("Attention", "Lazy", "WeightNormed")],
    ids=str,
)
def test_every_kind_of_network_exports(command, keys):
    run = metarl_l2f.train(
        (WITHOUT_MLP if "policy.module" in keys else TINY) | NO_EVALUATION | keys
    )
    assert command("export", f"run={run.path}", "task.goal=[0.4,-0.3]", "steps=1", "out=here")[
        ::2
    ] == (0, "")
    (found,) = onnxruntime.InferenceSession("here/policy.onnx").run(None, {"observation": POINTS})
    np.testing.assert_allclose(found, run.adapt(GOAL).act(POINTS), atol=1e-5)


def test_export_names_mistakes_and_writes_nothing(command):
    export = partial(command, "export", "run=shipped:nav2d", "out=here")
    assert "Write one as" in export("task.gaol=[0,0]").err
    assert "either task or episodes" in export("task.goal=[0,0]", "episodes=a.npz").err
    assert "eval.steps would change nothing" in export("eval.steps=2").err
    assert not Path("here").exists()
