"""The command line: what it accepts, prints and refuses."""

import shlex
from pathlib import Path

import hydra
import pytest
import torch
import yaml
from helpers import TINY_WORDS, assert_same_run, for_training, untimed_metrics
from hypothesis import given
from hypothesis import strategies as st

from metarl_l2f.config.overrides import parse_one

QUICK = [*TINY_WORDS, "eval.after_training=false"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("env=halfcheetah_vell", "Did you mean 'halfcheetah_vel'?"),
        ("algo=mamll", "Did you mean 'maml'?"),
        ("train.iteration=3", "Unknown key 'train.iteration'. Did you mean 'iterations'?"),
        ("policy.activation=rellu", "Did you mean 'relu'?"),
        ("env.speed_range=[0,1]", "Unknown key 'env.speed_range'"),
        ("algo=MAML", "Did you mean 'maml'?"),
        ("iterations=3", "Did you mean 'train.iterations'?"),
        ("env.id=my_module:MyEnv-v0", "Add env=gym"),
        ("policy.hidden=64", "a list in brackets"),
        ("algo.inner_rate=true", "valid number"),
        ("train.tasks=0", "train.tasks=0: it should be greater than or equal to 1"),
        ("policy.hidden=[8,0]", "policy.hidden=0"),
        ("train.episodes=2.5", "train.episodes=2.5"),
        ("algo.inner_rate=nan", "finite"),
        ("train=3", "train=3"),
        ("train.tasks=100000000", "GB of memory"),
        ("env=halfcheetah_vel env.horizon=100000000000", "GB of memory"),
        ("eval.episodes=1000000000", "Lower eval.episodes"),
        ("env=gym", "needs an id"),
        ("env.name=maze", "env=maze is unknown"),
        ("seed=1,2", "add -m"),
        ("seed", "key=value"),
        ("--seed 3", "key=value"),
        ("out=", "has no value"),
        ("device=gpu", "auto, cpu, cuda or cuda:N"),
        ("resume=true", "Add out=DIR"),
        ("resume=true out=nowhere", "no run to resume"),
        ("resume=maybe", "true, false or auto"),
        ("algo=maml algo.first_order=true", "algo.name=my_variant"),
        ("eval.checkpoint=best_validation train.iterations=2", "never validates"),
        ("rollouts.address=tcp://127.0.0.1:1", "Add rollouts=dask"),
        ("preset=gymnasium", "for the cheetahs"),
        ("env=fs10_mujoco preset=gymnasium", "for the cheetahs"),
        ("hydra.run.dir=here", "out=DIR"),
        ("-m seed=1,2 train.tasks=3,0", "train.tasks=0"),
        ("-m seed=1,1", "Give each value once"),
        ("-m seed=range(1000000000)", "up to 1,000 runs"),
    ],
)
def test_bad_input_is_refused_with_its_cause_before_anything_is_written(words, cause, command):
    refused = command("train-rl", *words.split())
    assert refused.status == 1
    assert cause in refused.err
    assert len(refused.err.splitlines()) <= 2
    assert not list(Path().iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_refused(command):
    assert "Use device=cpu" in command("train-rl", "device=cuda").err


def test_stored_run_commands_refuse_what_cannot_work(command):
    command("train-rl", *QUICK, "out=run")
    for words, cause in [
        ("eval-rl", "run=DIR"),
        ("eval-rl run=missing", "missing does not exist"),
        ("eval-rl run=.", "has no checkpoints"),
        ("eval-rl run=run seed=3", "such as eval.seed"),
        ("eval-rl run=run policy.hidden=[4]", "fixed by training"),
        ("eval-rl run=run eval.checkpoint=best_validation", "Use eval.checkpoint=last"),
        ("eval-rl run=run env=halfcheetah_vel", "does not fit this environment"),
        ("render run=run video.format=avi", "Choose from: gif, mp4"),
        ("render run=run format=gif", "Did you mean 'video.format'?"),
        ("compare", "Name the runs"),
        ("compare missing", "missing does not exist"),
        ("train-rl out=run/config.yaml", "is a file"),
        ("train-rl out=run/config.yaml/below", "Check the path"),
        ("train", "Did you mean 'train-rl'?"),
    ]:
        refused = command(*words.split())
        assert (refused.status, cause in refused.err) == (1, True), refused


def test_help_lists_environments_algorithms_and_keys(command):
    shown = command("train-rl", "--help", "env=gym")
    assert shown.status == 0
    for word in ("env=halfcheetah_dir", "algo=l2f_static", "train.iterations=", "env.kwargs="):
        assert word in shown.out
    assert "eval.checkpoint" in command("eval-rl", "--help").out
    assert "video.format" in command("render", "--help").out


def test_a_path_works_as_typed_and_the_printed_command_runs(command):
    folder = "mes essais/été [1], a=b; $(x) ${y} 'z'"
    lines = command("train-rl", *TINY_WORDS, f"out={folder}").out.splitlines()
    assert lines[1].startswith("iteration 1/2: return")
    assert "\x1b" not in "".join(lines)
    assert str(Path(folder) / "eval" / "returns.png") in "".join(lines)
    _, *words = shlex.split(lines[-1].removeprefix("Film it: "))
    assert command(*words, "video.tasks=1").status == 0
    assert (Path(folder) / "videos" / "task_1.mp4").is_file()
    assert command("compare", folder).status == 0


def test_a_terminal_gets_a_bar_with_returns_and_time_left(command, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TTY_INTERACTIVE", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown = command("train-rl", *QUICK, "out=run").out
    assert "━" in shown
    assert f"{untimed_metrics('run')[-1]['return_post']:.2f} after; 0:00:00 left" in shown
    assert "iteration 1/2" not in shown


@given(st.text(min_size=1).filter(lambda text: text[0] not in "'\""))
def test_any_path_is_kept_as_typed(path):
    assert parse_one([f"out={path}"]) == {"out": path}


def test_values_are_read_as_hydra_users_type_them():
    words = ["+env.kwargs={size:3,mode:fast}", "++env.kwargs.file=données/a b.xml", "out='a b'"]
    words += ["env=gym", "env.id=pkg.mod:Name-v0", "algo.inner_rate=1e-2", "policy.hidden=[4, 5]"]
    config = for_training(parse_one([*words, "algo.name=007"]))
    assert config.env.kwargs == {"size": 3, "mode": "fast", "file": "données/a b.xml"}
    assert (config.env.id, config.out, config.algo.name) == ("pkg.mod:Name-v0", "a b", "007")
    assert (config.algo.inner_rate, config.policy.hidden) == (0.01, (4, 5))


def test_a_sweep_gives_each_run_its_own_folder_and_resumes(command):
    sweep = ["train-rl", "-m", "seed=1,2", "algo=maml,l2f", *QUICK, "out=sweep", "resume=auto"]
    assert command(*sweep).status == 0
    assert command(*sweep, "train.iterations=3").status == 0
    assert len(list(Path("sweep").iterdir())) == 4
    command("train-rl", "seed=2", "algo=maml", *QUICK, "train.iterations=3", "out=alone")
    assert_same_run("alone", "sweep/seed-2_algo-maml")


def test_the_papers_settings_are_a_preset(command):
    words = ["train-rl", "env=halfcheetah_vel", "preset=paper", "--cfg", "job"]
    settings = yaml.safe_load(command(*words).out)
    assert (settings["train"]["tasks"], settings["train"]["episodes"]) == (40, 20)
    assert (settings["algo"]["inner_rate"], settings["trpo"]["max_kl"]) == (0.1, 0.01)
    assert (settings["policy"]["observations"], settings["policy"]["output_scale"]) == ("raw", 1)
    assert settings["advantage"] == {"discount": 0.99, "gae_lambda": 1}


def test_a_users_own_method_file_as_windows_saves_it(command):
    Path("my configs/algo").mkdir(parents=True)
    text = "\ufeffname: fo_l2f\r\nattenuation: task\r\nfirst_order: true\r\n"
    Path("my configs/algo/fo_l2f.yaml").write_bytes(text.encode())
    shown = command("train-rl", "--config-dir", "my configs", "algo=fo_l2f", *TINY_WORDS)
    assert "fo_l2f on nav2d, 4 held-out test tasks" in shown.out


def test_a_callers_own_hydra_survives(tmp_path):
    (tmp_path / "mine.yaml").write_text("answer: 42\n")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert for_training({"algo": "maml"}).algo.name == "maml"
        assert hydra.compose("mine").answer == 42
