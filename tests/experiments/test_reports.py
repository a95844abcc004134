"""Comparisons, tables and videos."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
from helpers import NO_EVALUATION, ROOT, TINY, gym_choices, read_csv, read_returns

import metarl_l2f
from metarl_l2f.reporting.intervals import estimate
from metarl_l2f.reporting.tables import Table
from metarl_l2f.rl.trajectories import Trajectories


def compared_rows():
    return read_csv("comparison/returns.csv")


def frames(path):
    with imageio.get_reader(path) as reader:
        return np.array([frame[..., :3] for frame in reader], float)


def test_interval_by_hand():
    # Three values of standard deviation 1, and t = 4.3027 with two degrees of freedom.
    assert estimate([1, 2, 3]).interval == pytest.approx((2 - 2.4842, 2 + 2.4842), abs=1e-3)
    assert estimate([1.5]) == (1.5, None)
    assert str(estimate([0.001, 0.002, 0.003])) == "0.00200 [-0.00048, 0.00448]"


def test_users_text_stays_text_in_every_format():
    table = Table([{"name": "=1+1|<b>_x_ 5% & $a$\\", "value": -1.5}])
    assert table.csv().splitlines()[1] == "'=1+1|<b>_x_ 5% & $a$\\,-1.5"
    assert table.markdown().splitlines()[2] == r"| =1+1\|\<b\>\_x\_ 5% \& \$a\$\\ | -1.5 |"
    assert r"\_x\_ 5\% \& \$a\$\textbackslash{} & -1.5 \\" in table.latex()


def test_a_column_that_the_first_row_lacks_keeps_its_place():
    lone = {"method": "A", "20 episodes used": 1, "minutes": 2}
    full = {"method": "B", "1 episode used": 3, "gain": 4, "worst": 5, "minutes": 6, "paper": 7}
    header = "method,1 episode used,20 episodes used,gain,worst,minutes,paper"
    assert Table([lone, full]).csv().splitlines() == [header, "A,,1,,,2,", "B,3,,4,5,6,7"]
    assert Table([full, lone]).csv().splitlines()[0] == header


def test_compare_groups_by_settings_with_intervals_across_seeds(command):
    odd_name = r"_$\bad{$ [red]"
    for seed in (1, 2, 3):
        metarl_l2f.train(TINY | {"seed": seed, "out": f"all/l2f{seed}", "workers": 1 + seed % 2})
    metarl_l2f.train(TINY | {"algo": "maml", "algo.name": odd_name, "out": "all/odd"})
    metarl_l2f.train(TINY | {"trpo.max_kl": 0.02, "out": "other"})
    shown = command("compare", "all", "other", "all/l2f1")
    assert "Warning" not in shown.out
    assert odd_name in shown.out

    rows = {row["method"]: row for row in compared_rows() if row["step"] == "1"}
    assert {method: row["seeds"] for method, row in rows.items()} == {
        "l2f (trpo.max_kl=0.01)": "3",
        "l2f (trpo.max_kl=0.02)": "1",
        f"{odd_name} (trpo.max_kl=0.01)": "1",
    }
    means = [read_returns(f"all/l2f{seed}/eval")["steps"][1]["mean"] for seed in (1, 2, 3)]
    row, half_width = rows["l2f (trpo.max_kl=0.01)"], 4.302653 * np.std(means, ddof=1) / 3**0.5
    assert float(row["mean"]) == pytest.approx(np.mean(means))
    assert float(row["ci95_high"]) == pytest.approx(np.mean(means) + half_width)
    assert rows["l2f (trpo.max_kl=0.02)"]["ci95_high"] == ""
    for name in ("learning", "adaptation"):
        assert Path(f"comparison/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert imageio.imread(f"comparison/{name}.png").std() > 10
    for name in ("returns.md", "returns.tex"):
        assert f"{np.mean(means):.2f}" in Path("comparison", name).read_text()


def test_compare_flags_what_is_not_comparable(command):
    def stop(row):
        raise KeyboardInterrupt

    metarl_l2f.train(TINY | {"out": "plain"})
    shutil.copytree("plain", "copy")
    shutil.copytree("plain", "stale")
    metarl_l2f.train(NO_EVALUATION | {"out": "stale", "resume": True, "train.iterations": 3})
    metarl_l2f.train(TINY | {"out": "squared", "env.distance": "squared"})
    with pytest.raises(KeyboardInterrupt):
        metarl_l2f.train(TINY | {"out": "unfinished", "seed": 1}, callback=stop)
    shown = command("compare", "plain", "copy", "stale", "squared", "unfinished")
    for warning in (
        "Protocols differ on nav2d, in env.distance",
        "unfinished is unfinished: 1 of 2 iterations",
        "unfinished has not been evaluated",
        "copy repeats the seed of plain",
        "stale has trained on since it was evaluated",
    ):
        assert warning in shown.out
        assert warning in Path("comparison/returns.md").read_text()
    assert {row["seeds"] for row in compared_rows()} == {"0", "1"}


@pytest.mark.parametrize("name", ["metrics.jsonl", "eval/returns.json"])
def test_compare_reads_files_as_windows_saves_them_and_names_damaged_ones(name, command):
    shutil.copytree(ROOT / "tests" / "data" / "format_1", "run")
    path, clean = Path("run", name), command("compare", "run")
    text = path.read_text()
    path.write_bytes(("\ufeff" + text + "\n").replace("\n", "\r\n").encode())
    assert command("compare", "run") == clean
    path.write_text(re.sub("return_post|mean", "other", text))
    assert str(path) in command("compare", "run").err


def test_three_cheetah_clips_in_one_process_all_show_motion(command):
    metarl_l2f.train(TINY | NO_EVALUATION | {"env": "halfcheetah_vel", "out": "run"})
    for number, kind in enumerate(("mp4", "gif", "mp4")):
        words = ["env.horizon=24", "video.tasks=1", f"video.format={kind}", f"out={number}"]
        assert command("render", "run=run", *words).status == 0
        clip = frames(f"{number}/task_1.{kind}")
        assert len(clip) == 6
        for panel in np.split(clip[:, -250:-20, :648], 2, axis=2):  # below the labels
            assert panel.std(axis=(1, 2, 3)).min() > 15
            assert np.abs(panel[-1] - panel[0]).mean() > 1


def test_navigation_gets_videos_and_a_plot_of_its_paths(command):
    metarl_l2f.train(TINY | NO_EVALUATION | {"out": "run"})
    assert command("render", "run=run", "eval.steps=2").status == 0
    first, second = (frames(f"run/videos/task_{number}.mp4") for number in (1, 2))
    assert first.shape[2] > 3 * 320
    assert np.abs(first[0, -300:] - second[0, -300:]).max() > 100  # another goal
    assert imageio.imread("run/videos/paths.png").std() > 10


def test_a_path_ends_where_its_last_step_leads():
    seen, final = np.array([[[[[0, 0], [0.2, 0], [9, 9]]]]]), np.array([[[[0.1, 0.2]]]])
    mask = np.array([[[[True, True, False]]]])
    played = Trajectories(seen, None, None, mask, {}, {}, None, final, None)
    np.testing.assert_array_equal(played.path(0, 0), [[0, 0], [0.2, 0], [0.1, 0.2]])


@pytest.mark.slow
def test_a_users_environment_is_filmed_by_its_own_render(command):
    metarl_l2f.train(TINY | NO_EVALUATION | gym_choices("Echo") | {"out": "run", "workers": 1})
    assert command("render", "run=run", "video.tasks=1", "workers=1").status == 0
    brightness = frames("run/videos/task_1.mp4")[:, -60, 100, 0]
    np.testing.assert_allclose(brightness, 20 * np.arange(1, len(brightness) + 1), atol=5)


@pytest.mark.slow
def test_without_opengl_render_says_what_to_install():
    metarl_l2f.train(TINY | NO_EVALUATION | {"env": "halfcheetah_vel", "out": "run"})
    done = subprocess.run(
        [sys.executable, "-m", "metarl_l2f", "render", "run=run"],
        env=os.environ | {"MUJOCO_GL": "disable"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "apt-get install libegl1" in done.stderr
    assert "Traceback" not in done.stderr
