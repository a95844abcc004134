"""Sets that come as arrays: pickles, npz and HDF5 for each split, and CIFAR-100's own files."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.supervised.data.classes import ImageClass, Picture
from metarl_l2f.supervised.data.splits import SPLIT_NAMES
from metarl_l2f.supervised.data.unpickling import as_text, read_pickle

_SPLIT = f"(?P<split>{'|'.join(SPLIT_NAMES)})"
# In order of preference. MetaOptNet's train_phase_val and train_phase_test hold training classes,
# and learn2learn's bookkeeping files no images.
SPLIT_FILES = (
    rf"(.*[-_])?{_SPLIT}_images_png\.pkl",
    rf"(.*[-_])?{_SPLIT}_images\.npz",
    rf"(?!.*(phase_(val|test)|bookkeeping))(.*[-_])?{_SPLIT}\.(pkl|pickle)",
    rf"{_SPLIT}_data\.(hdf5|h5)",
)
ARRAY_SUFFIXES = (".pkl", ".pickle", ".npz", ".hdf5", ".h5", ".bin")
CIFAR_PICKLES = ("train", "test", "meta")
CIFAR_RECORD = 2 + 3 * 32 * 32


def split_array_files(files: Sequence[Path]) -> dict[Split, Path]:
    found: dict[Split, Path] = {}
    for pattern in SPLIT_FILES:
        for file in files:
            if match := re.fullmatch(pattern, file.name.lower()):
                found.setdefault(SPLIT_NAMES[match["split"]], file)
    return {split: found[split] for split in SPLITS if split in found}


def read_split_arrays(files: dict[Split, Path]) -> Iterator[ImageClass]:
    """A split at a time, since one can take gigabytes."""
    for split, file in files.items():
        with _known_layout(file):
            for name, pictures in _classes_in(file):
                # Bare numbers may start from 0 in every split, and then say nothing of overlap.
                label = f"{split}/{name}" if isinstance(name, int) else as_text(name)
                yield ImageClass(label, _checked(pictures), split)


def read_cifar(files: Sequence[Path]) -> list[ImageClass]:
    """The Python or the binary release, with its training and test parts pooled."""
    for file in files:
        with _known_layout(file):
            if file.name == "meta":
                names = read_pickle(file)["fine_label_names"]
                parts = [read_pickle(file.with_name(part)) for part in ("train", "test")]
                planes = np.concatenate([part["data"] for part in parts])
                labels = np.concatenate([part["fine_labels"] for part in parts])
            elif file.name == "fine_label_names.txt":
                names = file.read_text(encoding="utf-8-sig").split()
                parts = [
                    np.fromfile(file.with_name(f"{n}.bin"), np.uint8) for n in ("train", "test")
                ]
                records = np.concatenate(parts).reshape(-1, CIFAR_RECORD)
                planes, labels = records[:, 2:], records[:, 1]
            else:
                continue
            images = planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
            grouped = _grouped(images, labels)
            return [ImageClass(as_text(names[label]), _checked(some)) for label, some in grouped]
    return []


def _classes_in(file: Path) -> Iterable[tuple[Any, Any]]:
    if file.suffix.lower() in (".hdf5", ".h5"):
        return _hdf5_classes(file)
    prefix, is_tiered, _ = file.name.partition("_images")
    if is_tiered:
        labels = read_pickle(file.with_name(f"{prefix}_labels.pkl"))
        # Ren's npz files keep OpenCV's blue, green, red.
        images = np.load(file)["images"][..., ::-1] if file.suffix == ".npz" else read_pickle(file)
        numbers = labels["label_specific"] if "label_specific" in labels else labels["labels"]
        return _grouped(images, numbers, dict(enumerate(labels.get("label_specific_str", ()))))
    content = read_pickle(file)
    if "class_dict" in content:
        images = content["image_data"]
        return ((name, images[rows]) for name, rows in sorted(content["class_dict"].items()))
    names = {number: name for name, number in content.get("catname2label", {}).items()}
    return _grouped(content["data"], content["labels"], names)


def _hdf5_classes(file: Path) -> Iterator[tuple[str, Any]]:
    import h5py  # few users need it, and it is slow to import

    with h5py.File(file, "r") as opened:
        for name, images in opened["datasets"].items():
            yield name, images[...]


def _grouped(
    images: Any, labels: Any, names: dict[int, Any] | None = None
) -> list[tuple[Any, list[Any]]]:
    by_label = defaultdict(list)
    for image, label in zip(images, np.asarray(labels).tolist(), strict=True):
        by_label[label].append(image)
    return [((names or {}).get(label, label), by_label[label]) for label in sorted(by_label)]


def _checked(pictures: Iterable[Any]) -> list[Picture]:
    """A flat array, or a single column, is the content of an image file."""
    checked: list[Picture] = []
    for picture in pictures:
        array = np.frombuffer(picture, np.uint8) if isinstance(picture, bytes) else picture
        if array.dtype != np.uint8:
            raise ValueError(f"its pixels are {array.dtype}, and should be uint8")
        checked.append(array.tobytes() if array.size == len(array) else np.asarray(array))
    return checked


@contextmanager
def _known_layout(file: Path) -> Iterator[None]:
    try:
        yield
    except (
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        OSError,
        zipfile.BadZipFile,
    ) as error:
        raise UserError(
            f"{file} is damaged or in an unknown layout ({type(error).__name__}: {error}). "
            "Download it again, or save the images as a folder for each class."
        ) from None
