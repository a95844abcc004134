"""Sequences, the trackers' maths, one-pass scores, and the track command."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
import torch
from few_shot_helpers import (
    Toy,
    assert_resumes_exactly,
    beside,
    gradient_of,
    meta_gradient,
    read_scores,
    save_picture,
    words,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional as F
from torch.testing import assert_close

import metarl_l2f
from metarl_l2f.supervised.losses import task_losses, task_scores
from metarl_l2f.supervised.tasks.episodes import Episodes, Shape
from metarl_l2f.tracking import examples
from metarl_l2f.tracking.boxes import from_corner, moved, offsets, overlaps, to_corner
from metarl_l2f.tracking.crest import peak
from metarl_l2f.tracking.maps import CELLS, PIXELS, Region
from metarl_l2f.tracking.scoring import Curves
from metarl_l2f.tracking.sdnet import BoxRegression
from metarl_l2f.tracking.sequences import find_sequences
from metarl_l2f.tracking.tracker import EXPECTED

corners = st.tuples(st.integers(0, 30), st.integers(0, 30), st.integers(1, 30), st.integers(1, 30))
seeds = st.integers(0, 2**32)


def write_sequence(folder, seed=0, frames=12):
    """A patch of colours crosses a dull, noisy picture with odd sides. Gives its boxes."""
    rng = np.random.default_rng(seed)
    scene = rng.integers(90, 130, (91, 121, 3), np.uint8)
    target = np.kron(rng.integers(0, 2, (2, 2, 3), np.uint8) * 255, np.ones((10, 8, 1), np.uint8))
    boxes = [(20 + 4 * time, 60 - 3 * time, 16, 20) for time in range(frames)]
    for time, (x, y, width, height) in enumerate(boxes):
        frame = scene.copy()
        frame[y : y + height, x : x + width] = target
        save_picture(f"{folder}/img/{time + 1}.png", frame)
    np.savetxt(f"{folder}/groundtruth_rect.txt", boxes, "%d", ",")
    return np.array(boxes)


def settings(backbone, root, **choices):
    sizes = {"train.iterations": 4, "train.tasks": 2, "eval.tasks": 2, "log.snapshot_every": 0}
    task = {"task": "videos", "task.root": root, "task.backbone": backbone, "device": "cpu"}
    return beside(task | sizes | {"model.hidden": [32], "model.channels": 8}, choices)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, backbone):
    """A folder with sequences in otb/, and a run of each tracker that has not seen Unseen."""
    folder = tmp_path_factory.mktemp("tracking")
    for seed, name in enumerate(["Seen", "Unseen"]):
        write_sequence(folder / "otb" / name, seed)
    for algo in ("metasdnet", "metacrest"):
        choices = {"algo": algo, "task.test": ["Unseen"], "train.iterations": 30}
        metarl_l2f.train_supervised(
            settings(backbone, folder / "otb", out=folder / algo, **choices)
        )
    return folder


def read_boxes(folder):
    header, *rows = Path(folder, "boxes.csv").read_text().splitlines()
    assert header == "x,y,w,h"
    return np.array([row.split(",") for row in rows], float)


@given(corners, corners)
def test_overlap_counts_pixels_and_an_offset_leads_to_its_goal(one, other):
    masks = np.zeros((2, 60, 60), bool)
    for mask, (x, y, width, height) in zip(masks, (one, other), strict=True):
        mask[y : y + height, x : x + width] = True
    box, goal = from_corner(one), from_corner(other)
    assert overlaps(box, goal) == pytest.approx(masks.all(0).sum() / masks.any(0).sum())
    assert to_corner(moved(box, offsets(box, goal))) == pytest.approx(other)


@given(seeds)
def test_sampled_boxes_have_their_overlaps(seed):
    rng, target = np.random.default_rng(seed), np.array([0.1, -0.2, 0.3, 0.5])
    on, off = (
        examples.positive_boxes(target, 32, rng),
        examples.negative_boxes(target, 96, 0.3, rng),
    )
    assert (len(np.unique(on, axis=0)), len(np.unique(off, axis=0))) == (32, 96)
    assert overlaps(on, target).min() >= 0.7
    assert 0.1 < overlaps(off, target).max() <= 0.3


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("around", [[150, 110, 30, 20], [190, 90, 150, 100]])
def test_a_box_in_the_map_is_where_its_pixels_are(around, is_mirrored):
    pixels = np.zeros((240, 320, 3), np.uint8)
    pixels[100:124, 162:198] = 255
    region, box = Region(np.array(around, float), is_mirrored), from_corner([162, 100, 36, 24])
    rows, columns = np.nonzero(np.array(region.cut_from(Image.fromarray(pixels)))[..., 0] > 127)
    seen = from_corner([columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1])
    assert region.to_map(box) == pytest.approx(seen * 2 / PIXELS - (1, 1, 0, 0), abs=0.015)
    assert region.to_frame(region.to_map(box)) == pytest.approx(box)


def test_features_labels_and_peaks_agree_on_places():
    places = torch.tensor(examples.CELL_CENTRES, dtype=torch.float32).expand(CELLS, CELLS)
    feature_map, box = torch.stack([places, places.T]), np.array([0.11, -0.23, 0.3, 0.6])
    x, y = examples.box_features(feature_map, box[None]).view(2, 3, 3)
    assert x[0].tolist() == pytest.approx([-0.03, 0.11, 0.25], abs=1e-5)  # 1.4 × 0.3 / 3 apart
    assert y[:, 0].tolist() == pytest.approx([-0.51, -0.23, 0.05], abs=1e-5)
    target = EXPECTED + np.array([0.11, -0.05, 0, 0])
    assert peak(examples.labelled_map(feature_map, target)[1][0]) == pytest.approx(
        target[:2], abs=0.015
    )
    assert peak(-torch.ones(CELLS, CELLS)) == pytest.approx([0, 0], abs=0.005)

    refine = BoxRegression(100 * feature_map, EXPECTED, np.random.default_rng(0))
    beside = EXPECTED[None] + (0.04, -0.03, 0, 0)
    refined = refine(examples.box_features(100 * feature_map, beside), beside)
    assert refined[0] == pytest.approx(EXPECTED, abs=0.01)


def test_crests_loss_and_score_by_hand():
    labels = torch.tensor([[[[1.0, 0, 0, 0]]]])
    outputs = torch.tensor([[[[0.5, 0.05, -0.2, 0.6]]]])
    assert float(task_losses(outputs, labels)) == pytest.approx(((np.e / 2) ** 2 + 0.04 + 0.36) / 4)
    assert [float(task_scores(outputs.roll(n, 3), labels)) for n in range(4)] == [0, 1, 1, 0]


def test_metacrests_meta_gradient_is_the_plain_loops():
    shape = Shape((4, 9, 9), 1, is_classification=False, is_map=True)
    choices = {"task": "videos", "algo": "metacrest", "model.channels": 3, "algo.inner_steps": 1}
    toy, generator = Toy(shape, **choices), torch.Generator().manual_seed(0)
    x, query_x = toy.episodes.support_inputs[:, :1], toy.episodes.query_inputs[:, :1]
    y, query_y = torch.rand(2, 2, 1, 9, 9, generator=generator).double()
    toy.episodes = Episodes(x, y, query_x, query_y, toy.episodes.classes)
    meta = {name: value.clone().requires_grad_() for name, value in toy.meta.items()}

    def loss(weights, inputs, labels):
        errors = F.conv2d(F.conv2d(inputs, weights[0]), weights[1], padding=3)[0] - labels
        counted = (labels.exp() * errors)[errors.abs() >= 0.1]
        return counted.square().sum() / (len(counted) + 1)

    total, names = 0, ("reduce.weight", "filter.weight")
    for task in zip(*toy.episodes[:4], strict=True):
        theta = [meta[f"initial.{name}"] for name in names]
        slopes = torch.autograd.grad(loss(theta, *task[:2]), theta, create_graph=True)
        stepped = [w - meta[f"rates.{n}"] * g for n, w, g in zip(names, theta, slopes, strict=True)]
        total += loss(stepped, *task[2:])
    assert_close(meta_gradient(toy), gradient_of(total, meta))


def test_one_pass_scores_by_hand():
    truth = from_corner([[0.1, 0.7, 40.3, 10.9]] * 3 + [[np.nan] * 4])
    assert Curves.of(truth, truth).success == pytest.approx(20 / 21)
    truth = from_corner([[0, 0, 40, 10]] * 3 + [[np.nan] * 4])
    # Overlaps of 1, 1/3 and 0 are above 20, 7 and none of the thresholds.
    found = Curves.of(from_corner([[x, 0, 40, 10] for x in (0, 20, 41, 0)]), truth)
    assert (found.precision, found.success) == pytest.approx((2 / 3, 27 / 63))
    assert Curves.mean([found, Curves.of(truth[:1], truth[:1])]).precision == pytest.approx(5 / 6)


def touch_sequence(name, numbers, files, pattern="img/{:04}.jpg"):
    for number in numbers:
        Path("otb", name, pattern.format(number)).parent.mkdir(parents=True, exist_ok=True)
        Path("otb", name, pattern.format(number)).touch()
    for file, text in files.items():
        Path("otb", name, file).write_bytes(text.encode())


def test_otbs_irregular_sequences():
    plain, box = "groundtruth_rect.txt", "1,2,3,4\n"
    for name, frames, boxes in [
        *(("David", 770, 471), ("Diving", 231, 215), ("Football1", 81, 74)),
        *(("Freeman3", 474, 460), ("Freeman4", 297, 283)),
    ]:
        touch_sequence(name, range(1, frames + 1), {plain: box * boxes})
    touch_sequence("BlurCar1", [247, 248], {plain: "1\t2\t3\t4\r\n1  2 3 4 \r\n\r\n"})
    touch_sequence("Board", [1, 2], {plain: box + "0,0,0,0"}, "img/{:05}.jpg")
    touch_sequence(
        "KiteSurf", [2, 10], {plain: '\ufeffx;y;w;h\n"1";"2";"3";"4"\n' + box}, "img/{}.png"
    )
    two = ["groundtruth_rect.1.txt", "groundtruth_rect.2.txt"]
    touch_sequence("Jogging", [1, 2], dict.fromkeys(two, box * 2))
    touch_sequence("Human4", [1, 2], dict(zip(two, ["", box * 2], strict=True)))
    touch_sequence("vot/ball", [1, 2], {"groundtruth.txt": "1,4,2,2,4,3,3,6\n" * 2}, "{:08}.jpg")
    found = {one.name: one for one in find_sequences(Path("otb"))}
    assert {
        name: (int(one.frames[0].stem), int(one.frames[-1].stem)) for name, one in found.items()
    } == {
        "BlurCar1": (247, 248),
        "David": (300, 770),
        "Diving": (1, 215),
        "Football1": (1, 74),
        "Freeman3": (1, 460),
        "Freeman4": (1, 283),
        "KiteSurf": (2, 10),
        **dict.fromkeys(["Board", "Human4-2", "Jogging-1", "Jogging-2", "ball"], (1, 2)),
    }
    assert found["Board"].has_box.tolist() == [True, False]
    boxes = np.concatenate([one.boxes[one.has_box] for one in found.values()])
    assert np.unique(to_corner(boxes), axis=0).tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize("algo", ["metasdnet", "metacrest"])
def test_a_tracker_follows_an_unseen_target_and_is_scored(command, trained, algo):
    result = command("track", f"run={trained / algo}", f"video={trained / 'otb'}", "out=tracks")
    assert "meta-trained on Seen." in result.out
    truth = np.loadtxt(trained / "otb/Unseen/groundtruth_rect.txt", delimiter=",")
    boxes, scores = read_boxes("tracks/Unseen"), read_scores("tracks")
    assert boxes[0].tolist() == truth[0].tolist()
    assert overlaps(from_corner(boxes), from_corner(truth)).min() > 0.4
    assert scores["still"]["success"] < 0.2 < 0.5 < scores["sequences"][1]["success"]
    assert [one["trained_on"] for one in scores["sequences"]] == [True, False]
    assert all(Path("tracks", f"{name}.png").exists() for name in ("precision", "success"))
    assert read_scores(trained / algo / "eval")["protocol"]["data"]["sequences"]["train"] == [
        "Seen"
    ]

    # The other true boxes are only for scoring.
    frames = f"video={trained / 'otb/Unseen/img'}"
    command(
        "track", f"run={trained / algo}", frames, "box=20,60,16,20", "track.video=false", "out=b"
    )
    assert read_boxes("b/Unseen").tolist() == boxes.tolist()
    assert [file.name for file in Path("b/Unseen").glob("[!.]*")] == ["boxes.csv"]
    for word in ("track.meta_trained=false", "track.update_rate=0"):
        command(
            "track",
            f"run={trained / algo}",
            frames,
            "box=20,60,16,20",
            "track.video=false",
            "out=b",
            word,
        )
        assert read_boxes("b/Unseen").tolist() != boxes.tolist()


def test_clipping_keeps_metasdnets_online_updates_finite(command, trained, monkeypatch):
    video = f"video={trained / 'otb/Unseen'}"
    words = ["track", f"run={trained / 'metasdnet'}", video, "track.update_rate=30", "out=b"]
    assert command(*words).status == 0
    monkeypatch.setattr("metarl_l2f.tracking.sdnet.SdNet.max_gradient_norm", None)
    assert "diverged" in command(*words).err


def test_a_video_file_gets_a_row_and_a_drawn_box_for_each_frame(command, trained):
    shutil.copytree(trained / "metacrest", "run")
    truth = write_sequence("own", seed=1)
    with imageio.get_writer("in.mp4", fps=12, macro_block_size=2, quality=10) as writer:
        for number in range(1, 13):
            writer.append_data(imageio.imread(f"own/img/{number}.png")[:90, :120])
    Path("in.mp4").rename("-my clip, é.mp4")
    assert command("track", "run=run", "video=-my clip, é.mp4", "box=[20, 60, 16, 20]").status == 0
    boxes = read_boxes("run/tracks/-my clip, é")
    assert overlaps(from_corner(boxes), from_corner(truth)).min() > 0.4
    with imageio.get_reader(Path("run/tracks/-my clip, é/video.mp4").resolve()) as reader:
        frames, rate = list(reader.iter_data()), reader.get_meta_data()["fps"]
    assert (len(frames), frames[0].shape, rate) == (12, (90, 120, 3), 12)
    x, y, width, _ = boxes[-1].astype(int)
    red, _, blue = frames[-1][y, x : x + width].mean(0)
    assert red > blue + 30


def test_mistakes_in_tracking_are_explained(command, trained):
    run, frames = f"run={trained / 'metacrest'}", f"video={trained / 'otb/Seen/img'}"
    Path("empty").mkdir()
    Path("text.mp4").write_text("no video")
    for name, text in {"short": "1,2,3,4\n" * 3, "words": "1,2,3,4\nlost\n"}.items():
        write_sequence(name, frames=2)
        Path(name, "groundtruth_rect.txt").write_text(text)
    write_sequence("sizes", frames=2)
    save_picture("sizes/img/2.png", np.zeros((9, 9), np.uint8))
    for arguments, reason in [
        ([], "Add video=PATH"),
        ([frames], "Give box=x,y,w,h"),
        ([frames, "box=1,2,3"], "it has 3 numbers"),
        ([frames, "box=20,5;60,5;16,5;20,5"], "decimal comma"),
        ([frames, "box=1,2,0,4"], "no area"),
        ([frames, "box=500,2,3,4"], "does not fit the 121×91 frames"),
        ([frames, "box=1,2,3,4", "track.update_rat=1"], "Did you mean 'update_rate'"),
        ([frames, "box=20,60,16,20", "track.update_rate=1e30"], "diverged"),
        ([f"video={trained / 'otb'}", "box=1,2,3,4"], "has 2 sequences"),
        (["video=absent", "box=1,2,3,4"], "does not exist"),
        (["video=empty", "box=1,2,3,4"], "holds no frames"),
        (["video=text.mp4", "box=1,2,3,4"], "cannot be read as a video"),
        (["video=short"], "3 boxes for 2 frames"),
        (["video=words"], "Line 2 of"),
        (["video=sizes"], "2.png is 9×9"),
    ]:
        result = command("track", run, "out=tracks", *arguments)
        assert (result.status, reason in result.err) == (1, True), result.err
    other = metarl_l2f.train_supervised({"train.iterations": 1, "eval.after_training": False})
    assert "task=videos" in command("track", f"run={other.path}", "video=sizes").err


def test_meta_training_resumes_exactly_and_explains_mistakes(command, trained, backbone):
    choices = settings(backbone, trained / "otb")
    assert_resumes_exactly(choices | {"algo": "metasdnet_dropgrad_l2f"})
    crest = beside(choices, {"algo": "metacrest_l2f"})
    result = command("train-supervised", *words(crest), "out=all")
    assert "Track with it" in result.out
    assert json.loads(Path("all/metrics.jsonl").read_text().splitlines()[-1])["iteration"] == 4
    assert "task.test=[a,b]" in command("eval-supervised", "run=all").err
    for word, reason in {
        "task.test=[seen]": "Did you mean 'Seen'",
        "task.test=[Seen,Unseen]": "Hold fewer out",
        "task.root=all": "holds no sequence",
        "algo=warp": "has no warp",
        "model.backbone=mlp": "needs a tracker",
    }.items():
        assert reason in command("train-supervised", *words(choices), word).err
    write_sequence("sparse/Gaps", frames=3)
    Path("sparse/Gaps/groundtruth_rect.txt").write_text("20,60,16,20\n0,0,0,0\n28,54,16,20\n")
    sparse = ["train-supervised", *words(crest), "task.root=sparse", "algo=metacrest"]
    assert "no two boxes within" in command(*sparse, "task.max_gap=1").err
    assert command(*sparse, "task.max_gap=2").status == 0
    assert "needs task=videos" in command("train-supervised", "algo=metacrest").err


def test_an_rl_user_imports_none_of_the_vision_extra():
    program = (
        "import sys, metarl_l2f.api.rl, metarl_l2f.cli.train_rl, metarl_l2f.cli.diagnose;"
        "heavy = {'transformers', 'tfrecord', 'huggingface_hub', 'metarl_l2f.tracking'};"
        "print(heavy & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_trained_on_video_is_known_by_content_and_clips_of_one_name_keep_each_other(
    trained, command
):
    shutil.copytree(trained / "metacrest", "run")
    for day, source, expected in (("mon", "Seen", True), ("tue", "Unseen", False)):
        shutil.copytree(trained / "otb" / source, f"{day}/clip")
        assert command("track", "run=run", f"video={day}/clip", "track.video=false").status == 0
        (scored,) = json.loads(Path("run/tracks/clip/scores.json").read_text())["sequences"]
        assert scored["trained_on"] is expected
    assert len(list(Path("run/tracks").rglob("boxes.csv"))) == 2
    assert "training has used them" in command("eval-supervised", "run=run", "task.test=[Seen]").err
