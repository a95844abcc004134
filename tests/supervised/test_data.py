"""Every layout, tidy or not, reads as the same classes of the same pixels."""

import codecs
import hashlib
import http.server
import io
import os
import pickle
import shutil
import tarfile
import threading
import unicodedata
import zipfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
from few_shot_helpers import picture, save_picture, write_classes
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from metarl_l2f import UserError
from metarl_l2f.supervised.data import cache, published, splits
from metarl_l2f.supervised.data.classes import ImageClass, Layout
from metarl_l2f.supervised.data.decoding import decode
from metarl_l2f.supervised.data.loading import load_images
from metarl_l2f.supervised.data.unpickling import read_pickle
from metarl_l2f.supervised.task_settings import ImageSettings

LABELS = {"train": [0, 1], "val": [2, 3], "test": [4, 5]}
SPLITS = dict(zip(LABELS, ("train", "validation", "test"), strict=True))
COUNT = 3


def load(name="folder", root="set", **settings):
    return load_images(ImageSettings(name=name, root=str(root), **{"image_size": 16} | settings))


def names(images):
    return {split: [one.name for one in found] for split, found in images.classes.items()}


def assert_is_the_set(images, labels=LABELS, size=16):
    for short, split in SPLITS.items():
        found = [images.pixels[one.first :][: one.images] for one in images.classes[split]]
        expected = [[picture(label, n, size) for n in range(COUNT)] for label in labels[short]]
        np.testing.assert_array_equal(found, expected)


def encoded(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG")
    return np.frombuffer(content.getvalue(), np.uint8)


def dump(path, content, protocol=2):
    Path(path).write_bytes(pickle.dumps(content, protocol))


def write_layout(layout, split, labels, root):
    name = "class{:02}".format
    images = np.array([picture(label, n) for label in labels for n in range(COUNT)])
    numbers = np.arange(len(labels)).repeat(COUNT)
    rows = {name(label): np.flatnonzero(numbers == i).tolist() for i, label in enumerate(labels)}
    if layout == "split folders":
        write_classes(root / "mini_imagenet_full_size" / split, labels, COUNT)
    elif layout == "class lists":
        write_classes(root / "data", labels, COUNT)
        (root / f"{split}.txt").write_text("\n".join(rows))
    elif layout == "ravi":
        files = [f"{name(label)}_{n}.png" for label in labels for n in range(COUNT)]
        for file, image in zip(files, images, strict=True):
            save_picture(root / "images" / file, image)
        lines = ["filename,label", *(f"{file},{file[:7]}" for file in files)]
        (root / f"{split}.csv").write_text("\n".join(lines))
    elif layout == "ren":
        dump(
            root / f"mini-imagenet-cache-{split}.pkl", {"image_data": images, "class_dict": rows}, 5
        )
    elif layout == "learn2learn":
        content = {b"image_data": images, b"class_dict": {k.encode(): v for k, v in rows.items()}}
        dump(root / f"mini-imagenet-cache-{SPLITS[split]}.pkl", content, 4)
    elif layout == "metaoptnet":
        stem = "miniImageNet_category_split_"
        own = "train_phase_train" if split == "train" else split
        dump(root / f"{stem}{own}.pickle", {"data": images, "labels": list(numbers)})
        if split != "train":  # more images of the training classes, which are not read
            dump(root / f"{stem}train_phase_{split}.pickle", None)
    elif layout == "torchmeta":
        with h5py.File(root / f"{split}_data.hdf5", "w") as file:
            for key, own in rows.items():
                file[f"datasets/{key}"] = images[own]
    else:
        dump(
            root / f"{split}_labels.pkl", {"label_specific": numbers, "label_specific_str": [*rows]}
        )
        if layout == "tiered png":
            dump(root / f"{split}_images_png.pkl", [encoded(image)[:, None] for image in images])
        else:
            np.savez(root / f"{split}_images.npz", images=images[..., ::-1])


def write_set(layout, root="set"):
    Path(root).mkdir(parents=True)
    for split, labels in LABELS.items():
        write_layout(layout, split, labels, Path(root))


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
@pytest.mark.parametrize(
    "layout",
    [
        *("split folders", "class lists", "ravi", "ren", "learn2learn", "metaoptnet"),
        *("torchmeta", "tiered png", "tiered npz"),
    ],
)
def test_each_layout_reads_loose_or_packed(layout, archive):
    write_set(layout)
    root = shutil.make_archive("packed", archive, base_dir="set") if archive else "set"
    assert_is_the_set(load("tiered_imagenet" if "tiered" in layout else "mini_imagenet", root))


@pytest.mark.parametrize("layout", ["python", "binary", "folders"])
def test_cifar_gives_each_benchmark_its_own_split(layout):
    classes = ["apple", "bear", "beaver", "bed", "boy", "sea"]
    pairs = [(label, n) for n in range(COUNT) for label in range(6)]
    planes = np.array([picture(*pair, 32).transpose(2, 0, 1).ravel() for pair in pairs])
    labels = [label for label, _ in pairs]
    folder = Path("set/cifar-100-release")
    folder.mkdir(parents=True)
    write_classes("set/another_set")
    for part, rows in (("train", slice(12)), ("test", slice(12, None))):
        if layout == "python":
            dump(folder / part, {b"data": planes[rows], b"fine_labels": labels[rows]})
            dump(folder / "meta", {b"fine_label_names": [name.encode() for name in classes]})
        elif layout == "binary":
            records = np.column_stack([labels, labels, planes]).astype(np.uint8)
            records[rows].tofile(folder / f"{part}.bin")
            (folder / "fine_label_names.txt").write_text("\n".join(classes))
    for label, n in pairs if layout == "folders" else ():
        for copy in ("data", "processed/any"):  # learn2learn keeps two
            save_picture(folder / copy / classes[label] / f"{n}.png", picture(label, n, 32))
    expected = {"train": [0, 1, 4], "val": [2, 5], "test": [3]}
    assert_is_the_set(load("cifar_fs", image_size=32), expected, 32)
    expected = {"train": [0, 3, 5], "val": [1], "test": [2, 4]}
    assert_is_the_set(load("fc100", image_size=32), expected, 32)


def test_omniglot_and_cub_have_their_published_splits():
    characters = ["Greek/character01", "Gurmukhi/character41", "Hebrew/character02"]
    characters += ["Gurmukhi/character42", "ULOG/character01"]
    write_classes("set/images_background", range(3), COUNT, characters.__getitem__)
    write_classes("set/images_evaluation", (3, 4), COUNT, characters.__getitem__)
    assert_is_the_set(load("omniglot"), {"train": [0, 1], "val": [2], "test": [3, 4]})

    write_classes("birds/CUB_200_2011/images", range(6), COUNT, lambda i: f"{i + 1:03}.Bird_{i}")
    Path("birds/CUB_200_2011/train_test_split.txt").write_text("1 0\n")
    assert_is_the_set(load("cub", "birds"), {"train": [0, 2, 4], "val": [1, 5], "test": [3]})
    Path("lists").mkdir()
    for split, labels in LABELS.items():
        Path(f"lists/{split}.txt").write_text("".join(f"{i + 1:03}.Bird_{i}\n" for i in labels))
    assert_is_the_set(load("cub", "birds", splits="lists"))


@given(st.integers(0, 300))
def test_the_fixed_rule_keeps_the_order_and_gives_five_ways_where_it_can(count):
    placed = splits.by_fixed_rule(
        [ImageClass(str(number), []) for number in range(count)], Layout()
    )
    order = ["train", "validation", "test"]
    sizes = [sum(one.split == split for one in placed) for split in order]
    assert [one.split for one in placed] == list(np.repeat(order, sizes))
    assert sizes[0] >= sizes[1] == sizes[2] >= max(min(5, count // 3), count // 5)


def test_an_untidy_folder_reads_like_a_clean_one():
    write_classes("set/wrapper", range(6), COUNT)
    root = Path("set/wrapper")
    (root / "class00/0.png").rename(root / "class00/0.PNG")
    (root / "class01/more").mkdir()
    (root / "class01/2.png").rename(root / "class01/more/2.png")
    (root / "class02").rename("elsewhere")
    (root / "class02").symlink_to(Path("elsewhere").absolute())
    (root / "class03/loop").symlink_to(root.absolute())
    for stray in ("cover.png", ".trash/old/0.png", "__MACOSX/class00/0.png"):
        save_picture(root / stray, picture(9, 0))
    for junk in (
        "class00/._0.png",
        "class00/Thumbs.db",
        "class04/test.txt",
        ".DS_Store",
        "my_train.pkl",
    ):
        (root / junk).write_bytes(b"\xff junk")
    (root / "empty").mkdir()
    images = load()
    assert_is_the_set(images)
    assert names(images)["test"] == ["class04", "class05"]


def test_colour_modes_and_exif_rotation_give_the_picture_as_a_viewer_shows_it():
    colour = picture(5, 0)
    grey = np.asarray(Image.fromarray(colour).convert("L"))
    turned = Image.Exif()
    turned[0x0112] = 6
    save_picture("turned.png", np.rot90(colour), exif=turned)
    Image.fromarray(colour).convert("CMYK").save("cmyk.tif")
    Image.fromarray(colour).convert("RGBA").save("opaque.jpg", "PNG")
    for file in ("turned.png", "cmyk.tif", "opaque.jpg"):
        np.testing.assert_array_equal(decode(Path(file), 16, 3).pixels, colour)
    save_picture("grey.png", grey)
    save_picture("deep.png", grey.astype(np.uint16) * 257)
    for file in ("grey.png", "deep.png"):
        np.testing.assert_array_equal(decode(Path(file), 16, 3).pixels, np.dstack([grey] * 3))
    save_picture("clear.png", np.zeros((9, 30, 4), np.uint8))
    np.testing.assert_array_equal(
        decode(Path("clear.png"), 16, 1).pixels, np.full((16, 16, 1), 255)
    )


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n",
        lambda text: "sep=;\n" + text.replace(",", ";").replace("\n", ";;\n") + ";;\n;;",
        lambda text: text.replace(",", "\t").replace("\n", " \r").replace("filename", "FileName"),
        lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"') + '"',
    ],
)
@pytest.mark.parametrize("layout", ["ravi", "class lists"])
def test_split_files_read_as_spreadsheets_save_them(layout, resave):
    write_set(layout)
    for file in Path("set").glob("*.*"):
        file.write_bytes(resave(file.read_text()).encode())
    assert_is_the_set(load())


def test_class_lists_take_headers_commas_and_either_form_of_an_accent():
    classes = ["A", "a", unicodedata.normalize("NFD", "café"), "d", "tench, Tinca", "z"]
    write_classes("set", range(6), COUNT, classes.__getitem__)
    for split, text in {
        "train": "class\na\nA\na",
        "val": "café\nD",
        "test": "tench, Tinca\nz",
    }.items():
        Path(f"set/{split}.csv").write_text(text, encoding="utf-8")
    assert_is_the_set(load())


@pytest.mark.parametrize(
    ("layout", "file", "content", "message"),
    [
        ("class lists", "data/class01/1.png", b"", r"class01.1\.png cannot be read as an image"),
        ("class lists", "data/class01/1.png", encoded(picture(0, 0))[:400], r"1\.png cannot be"),
        ("class lists", "data/class01/9.png", b"%!PS-Adobe-3.0 EPSF-3.0", "cannot identify"),
        ("class lists", "test.txt", b"class04\nclass01", "'class01' is in both the train and the"),
        ("class lists", "val.txt", b"class02\nclass9", r"val\.txt lists the class 'class9'"),
        ("class lists", "val.txt", "class02".encode("utf-16"), "Save it as UTF-8"),
        ("ravi", "val.csv", b"filename,label\ngone.png,x", "lists gone.png, but there is no such"),
        ("ravi", "val.csv", b"filename,label\nclass02_0.png", "needs a file name and a label"),
        ("ravi", "val.csv", b"filename,label\nclass00_0.png,x", "but it is also 'class00'"),
        ("ravi", "val.csv", b"class02_0.png,class02", "lacks the header"),
        ("ren", "mini-imagenet-cache-val.pkl", b"\x80\x02}q", r"val\.pkl is damaged"),
        ("ren", "mini-imagenet-cache-val.pkl", pickle.dumps({"x": 1}), "unknown layout"),
        ("torchmeta", "val_data.hdf5", b"text", r"val_data\.hdf5 is damaged"),
        ("tiered npz", "val_images.npz", pickle.dumps([1]), r"val_images\.npz is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(layout, file, content, message):
    write_set(layout)
    Path("set", file).write_bytes(bytes(content))
    with pytest.raises(UserError, match=message):
        load()


def test_a_class_in_two_split_folders_is_named():
    write_classes("set/Train", [0, 1])
    write_classes("set/valid", [1, 2])
    with pytest.raises(UserError, match="'class01' is in both the train and the validation"):
        load()


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize(
    "content",
    [
        Calls(os.mkdir, ("ran",)),
        Calls(eval, ("__import__('os').mkdir('ran')",)),
        Calls(np.save, ("ran", [1])),
        Calls(np.ndarray, ((1,), "O", b"12345678")),
        np.array([None]),
    ],
)
def test_a_pickle_may_hold_only_arrays_and_containers(content):
    dump("set.pkl", {"data": content})
    with pytest.raises(UserError, match="more than arrays and plain containers"):
        read_pickle(Path("set.pkl"))
    assert not list(Path().glob("ran*"))


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_come_out_of_every_pickle_protocol(protocol):
    arrays = [
        np.arange(6, dtype=">i2").reshape(2, 3),
        np.eye(2, 3, order="F"),
        np.array(["é", "ab"]),
    ]
    dump("set.pkl", {b"arrays": arrays, "scalar": np.int64(200)}, protocol)
    content = read_pickle(Path("set.pkl"))
    assert [array.tolist() for array in content["arrays"]] == [array.tolist() for array in arrays]
    assert content["scalar"] == 200


def test_a_pickle_of_python_2_reads():
    text = (
        r"(dp0\nS'data'\ncnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR"
        r"(I1\n(I2\ntcnumpy\ndtype\n(S'u1'\nI0\nI1\ntR(I3\nS'|'\nNNNI-1\nI-1\nI0\ntbI00\n"
        r"S'\\x01\\xff'\ntbs."
    )
    Path("set.pkl").write_bytes(codecs.decode(text, "unicode_escape").encode())
    assert read_pickle(Path("set.pkl"))["data"].tolist() == [1, 255]


@pytest.mark.parametrize("way", ["parent", "link", "zip"])
def test_an_archive_cannot_write_outside_its_folder(way, tmp_path):
    name = "../../../../escaped.png"  # from the cache's own folders up to this test's
    if way == "zip":
        with zipfile.ZipFile("set.zip", "w") as archive:
            archive.writestr(name, b"")
    else:
        with tarfile.open("set.tar", "w") as archive:
            link = tarfile.TarInfo("out")
            link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
            entries = [link, tarfile.TarInfo("out/escaped.png")]
            for entry in entries if way == "link" else [tarfile.TarInfo(name)]:
                archive.addfile(entry, io.BytesIO())
    with pytest.raises(UserError, match="holds no set" if way == "zip" else "write outside"):
        load(root=next(Path().glob("set.*")), cache="cache")
    assert not list(tmp_path.rglob("escaped.png"))


def test_the_cache_decodes_once_leaves_the_data_alone_and_notices_changes(monkeypatch):
    decoded = []
    monkeypatch.setattr(cache, "decode", lambda one, **kw: decoded.append(one) or decode(one, **kw))
    write_classes("set", range(6), COUNT)
    file = Path("set/class00/0.bmp")
    save_picture(file, picture(0, 0))
    file.with_suffix(".png").unlink()
    before = {path: path.stat().st_mtime_ns for path in Path("set").rglob("*")}
    first = load(cache="cache")
    assert_is_the_set(load(cache="cache"))
    assert len(decoded) == 18
    assert before == {path: path.stat().st_mtime_ns for path in Path("set").rglob("*")}
    assert isinstance(first.pixels.base, np.memmap)

    save_picture(file, picture(7, 0))  # the same size, and then the same time
    os.utime(file, ns=(before[file], before[file]))
    np.testing.assert_array_equal(load(cache="cache").pixels[0], picture(7, 0))
    assert_is_the_set(first)  # a run that has the old pixels keeps them
    file.unlink()
    assert len(load(cache="cache").pixels) == 17
    for damaged in ("pixels", "index.json"):
        (path,) = Path("cache").glob(f"*/{damaged}")
        path.write_bytes(path.read_bytes()[:50])
        assert len(load(cache="cache").pixels) == 17
    assert load(cache="cache", image_size=8, channels=1).pixels.shape == (17, 8, 8, 1)


@pytest.fixture
def served():
    """The address of the folder `served`."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=Path("served").absolute())
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_set_is_downloaded_only_on_request_and_only_with_its_checksum(served, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_set("ren", "source")
    archive = Path(shutil.make_archive("served/set", "gztar", "source"))

    def offer(md5):
        downloads = (published.Download("set.tar.gz", f"{served}/set.tar.gz", md5),)
        entry = published.PUBLISHED["mini_imagenet"]._replace(downloads=downloads)
        monkeypatch.setitem(published.PUBLISHED, "mini_imagenet", entry)

    offer("0" * 32)
    with pytest.raises(UserError, match=f"(?s)task.download=true.*set.tar.gz from {served}"):
        load("mini_imagenet")
    with pytest.raises(UserError, match="MD5"):
        load("mini_imagenet", download=True)
    assert not list(Path("set").iterdir())
    offer(hashlib.md5(archive.read_bytes()).hexdigest())
    assert_is_the_set(load("mini_imagenet", download=True))
    archive.unlink()
    assert_is_the_set(load("mini_imagenet", download=True))
