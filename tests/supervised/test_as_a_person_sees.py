"""Pictures, folders and tables are read as a person reads them."""

import csv
import io
import pickle
import shutil
import struct
import tarfile
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from few_shot_helpers import SMALL_IMAGES, picture, save_picture, words, write_classes
from hypothesis import given
from hypothesis import strategies as st
from test_data import load, names

from metarl_l2f import UserError
from metarl_l2f.supervised.data import classes, tables
from metarl_l2f.supervised.data.decoding import decode
from metarl_l2f.supervised.data.files import unpack
from metarl_l2f.tracking.sequences import find_sequences

SPLIT = {"train": ["class00", "class01"], "validation": ["class02"], "test": ["class03", "class04"]}
LISTS = dict(zip(("train", "val", "test"), SPLIT.values(), strict=True))


def save_deep_colour(path, values):
    """Pillow cannot write a 16-bit RGB PNG."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    parts = [chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(rows)), chunk(b"IEND", b"")]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))


SAVERS = {
    "grey.png": lambda path, grey, bits: save_picture(path, grey.astype(np.uint16) << bits - 8),
    "int.tif": lambda path, grey, bits: save_picture(path, grey.astype(np.int32) << 2 * bits - 16),
    "float.tif": lambda path, grey, bits: save_picture(path, (grey / 255).astype(np.float32)),
    "counts.tif": lambda path, grey, bits: save_picture(path, grey * np.float32(2 ** (bits - 8))),
    "colour.png": lambda path, grey, bits: save_deep_colour(
        path, np.dstack([grey] * 3).astype(int) << bits - 8
    ),
}


@given(st.sampled_from(list(SAVERS)), st.integers(8, 16), st.integers(0, 2**32))
def test_deep_pictures_give_their_8_bit_copies_under_one_scale(name, bits, seed):
    rng = np.random.default_rng(seed)
    greys = [
        rng.integers(top, size=(16, 16), dtype=np.uint8) for top in (256, 256, 200, 100, 20, 3)
    ]
    with tempfile.TemporaryDirectory() as root:
        for label, grey in enumerate(greys):
            SAVERS[name](Path(root, str(label), name), grey, bits)
        np.testing.assert_array_equal(load(root=root, channels=1).pixels[..., 0], greys)


def test_one_hot_pixel_does_not_darken_a_set():
    greys = np.random.default_rng(0).integers(256, size=(12, 16, 16), dtype=np.uint16)
    deep = greys << 4
    deep[0, 0, 0], greys[0, 0, 0] = 65535, 255
    for label, values in enumerate(deep):
        save_picture(f"set/{label:02}/0.png", values)
    np.testing.assert_array_equal(load(channels=1).pixels[..., 0], greys)


@pytest.mark.parametrize(("shade", "background"), [(255, 0), (0, 255), (128, 255)])
def test_a_shape_on_transparency_is_visible(shade, background):
    shape = np.eye(16, dtype=bool)
    save_picture("a.png", np.dstack([np.full((16, 16, 3), shade), 255 * shape]).astype(np.uint8))
    np.testing.assert_array_equal(
        decode(Path("a.png"), 16, 1).pixels[..., 0], np.where(shape, shade, background)
    )


def test_a_set_of_one_plain_colour_is_an_error():
    for label in range(3):
        save_picture(f"set/{label}/0.png", np.full((9, 9, 3), (9, 200, 9), np.uint8))
    with pytest.raises(UserError, match="same plain colour"):
        load()


def test_classes_at_mixed_depths_each_count_with_a_message():
    write_classes("set", range(14), count=2)
    write_classes("set/dogs", range(14, 20), count=2)
    images = load()
    assert sum(map(len, images.classes.values())) == 20
    assert "mixed depths" in images.layout.notes[0]
    assert "dogs/class14" in images.layout.notes[0]


def test_thumbnails_and_a_cover_are_left_out_and_named():
    write_classes("set", range(6), count=3)
    write_classes("set", range(6), count=1, name="class{:02}/thumbs".format)
    save_picture("set/cover.png", picture(20, 0))
    images = load()
    assert [one.images for own in images.classes.values() for one in own] == [3] * 6
    assert "6 folder(s) of thumbnails" in images.layout.notes[0]
    assert "cover.png" in images.layout.notes[1]


@pytest.mark.parametrize("spelling", ["meta_{}", "{}_set", "images/{}2017", "Meta{}Data", "meta{}"])
def test_split_folders_are_known_by_their_words(spelling):
    for split, own in LISTS.items():
        folder = spelling.format(split.title() if spelling.startswith("Meta") else split)
        write_classes(f"set/{folder}", [int(name[-2:]) for name in own], count=1)
    assert names(load()) == SPLIT


def test_a_class_in_two_split_folders_is_an_error_and_a_lone_word_is_no_split():
    write_classes("set/train_set", range(3), count=1)
    write_classes("set/test_set", range(3), count=1)
    with pytest.raises(UserError, match="in both the test and the train split"):
        load()
    Path("set/test_set").rename("set/glass")
    assert load().layout.split_by == "a fixed rule"
    for split in ("train", "test"):
        write_classes("by class", range(3), count=1, name=f"c{{}}/{split}".format)
    with pytest.raises(UserError, match="'c0' is in both"):
        load(root="by class")


@pytest.mark.parametrize(
    ("stem", "text"),
    [
        ("{}_classes", lambda own: "\n".join(own)),
        ("{}", lambda own: ", ".join(own)),
        ("{}", lambda own: "sep=;\n" + ";".join(own)),
        ("{}", lambda own: "Birds of 2026, by hand\nclass\n" + "\n".join(own)),
        ("{}", lambda own: "count,class\n" + "\n".join(f"8,{name}" for name in own)),
        ("{}", lambda own: "# my split\n" + "\n".join(f"{name},8" for name in own)),
        (
            "{}",
            lambda own: "My labels\nfilename;label\n" + "\n".join(f"{n}/0.png;{n}" for n in own),
        ),
    ],
)
def test_split_files_are_read_as_people_write_them_and_say_what_they_leave_out(stem, text):
    write_classes("set", range(6), count=1)
    for split, own in LISTS.items():
        Path("set", stem.format(split) + ".txt").write_text(text(own))
    images = load()
    assert names(images) == SPLIT
    assert "Left out 1 " in images.layout.notes[0]


def test_labels_that_differ_only_in_case_get_a_message():
    write_classes("set", range(2), count=1)
    Path("set/train.csv").write_text("filename,label\nclass00/0.png,cat\nclass01/0.png,CAT\n")
    with pytest.raises(UserError, match="'CAT' and 'cat' differ only in case"):
        load()


def test_a_label_table_looks_at_each_name_a_few_times(monkeypatch):
    images = [Path(f"/set/c{label}/{number}.png") for label in range(300) for number in range(2)]
    rows = [f"{image.parent.name}/{image.name},{image.parent.name}" for image in images]
    Path("train.csv").write_text("\n".join(["filename,label", *rows]))
    looked = []
    monkeypatch.setattr(tables, "folded", lambda name: looked.append(name) or classes.folded(name))
    assert len(list(tables.label_tables(images, {"train": Path("train.csv")}))) == 300
    assert len(looked) <= 2 * len(images)


def test_a_box_file_may_have_a_separator_hint_and_a_title():
    write_classes("set", [0], count=2, name=lambda _: "clip/img")
    Path("set/clip/groundtruth.csv").write_text(
        "sep=,\nClip 3, boxes\nx,y,w,h\n1,2,4,6\nnan,nan,nan,nan\n"
    )
    (sequence,) = find_sequences(Path("set"))
    np.testing.assert_array_equal(sequence.boxes, [[3, 5, 4, 6], [np.nan] * 4])
    Path("set/clip/groundtruth.csv").write_text("w,h,x,y\n1,2,4,6\n1,2,4,6\n")
    with pytest.raises(UserError, match="Line 1 of"):
        find_sequences(Path("set"))


def write_pickles(stem, counts, shade=0):
    for number, (split, count) in enumerate(zip(LISTS, counts, strict=True)):
        data = np.stack([picture(shade, 100 * number + label) for label in range(count)])
        Path("set").mkdir(exist_ok=True)
        Path("set", stem.format(split)).write_bytes(
            pickle.dumps({"data": data, "labels": list(range(count))})
        )


def test_each_published_set_takes_its_own_files_and_checks_its_classes():
    write_pickles("FC100_{}.pickle", (60, 20, 20))
    write_pickles("mini-imagenet-cache-{}.pkl", (64, 16, 20), shade=1)
    for split in LISTS:
        Path(f"set/mini-imagenet-bookkeeping-{split}.pkl").write_bytes(
            pickle.dumps({"indices_to_labels": {}})
        )
    for name, counts in (("mini_imagenet", [64, 16, 20]), ("fc100", [60, 20, 20])):
        assert list(map(len, load(name).classes.values())) == counts

    shutil.rmtree("set")
    write_pickles("{}.pickle", (60, 20, 20))
    with pytest.raises(UserError, match="is not mini_imagenet: it has 60, 20 and 20 classes"):
        load("mini_imagenet")
    assert "a part of tiered_imagenet" in load("tiered_imagenet").layout.notes[0]


def test_learn2learns_names_for_tiered_imagenet_load():
    Path("set").mkdir()
    for label, split in enumerate(LISTS):
        save_picture("a.png", picture(label, 0))
        content = {
            "images_png": [np.fromfile("a.png", np.uint8)],
            "labels": {"label_specific": [0]},
        }
        for part, value in content.items():
            Path(f"set/tiered-imagenet-{split}_{part}.pkl").write_bytes(pickle.dumps(value))
    np.testing.assert_array_equal(load("tiered_imagenet").pixels, [picture(n, 0) for n in range(3)])


def test_a_tar_unpacks_without_the_filters_of_newer_pythons(monkeypatch):
    with tarfile.open("a.tar", "w") as archive:
        file, link = tarfile.TarInfo("a/one.txt"), tarfile.TarInfo("a/two.txt")
        file.size, link.type, link.linkname = 2, tarfile.SYMTYPE, "one.txt"
        archive.addfile(file, io.BytesIO(b"hi"))
        archive.addfile(link)
    for name in ("data_filter", "FilterError"):
        monkeypatch.delattr(tarfile, name, raising=False)
    monkeypatch.delattr(tarfile.TarFile, "extractall")
    unpack(Path("a.tar"), Path("out"))
    assert [file.read_text() for file in Path("out/a").iterdir()] == ["hi", "hi"]


def test_predict_can_give_every_class_whatever_its_name_and_keeps_other_predictions(command):
    write_classes("pictures", range(15))
    command("train-supervised", *words(SMALL_IMAGES), "task.ways=5", "model.channels=8", "out=run")
    answers = []
    for place, name in (("a", "c{:02}".format), ("b", lambda label: f"c{99 - label}")):
        for count, label in enumerate([2, 6, 8, 13, 18, 20, 24], start=1):
            write_classes(f"{place}/support", [label], count, name)
            for number in (10, 11, 12):
                save_picture(f"{place}/new/{name(label)}/{number}.png", picture(label, number))
        output = command(
            "predict", "run=run", f"support={place}/support", f"images={place}/new"
        ).out
        assert "Accuracy: 100.0%, or 21 of the 21" in output
        rows = csv.DictReader(Path("run/predictions.csv").read_text().splitlines())
        answers.append(sorted(float(row["probability"]) for row in rows))
    assert answers[0] == pytest.approx(answers[1], abs=1e-5)
    (earlier,) = Path("run/earlier").rglob("predictions.csv")
    assert str(Path("a/new")) in earlier.read_text()
