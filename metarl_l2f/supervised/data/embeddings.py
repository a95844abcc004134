"""Sets of feature vectors: the file that extract-features writes, and LEO's published pickles."""

import hashlib
import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import TypeAdapter

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.outputs import EARLIER
from metarl_l2f.supervised.data.classes import Rows
from metarl_l2f.supervised.data.files import visible_files
from metarl_l2f.supervised.data.unpickling import as_text, read_pickle

FILE_NAME = "features.safetensors"
LEO_FILES: dict[str, Split] = {
    "train_embeddings.pkl": "train",
    "val_embeddings.pkl": "validation",
    "test_embeddings.pkl": "test",
}
WHAT_TO_GIVE = (
    "Give the folder that extract-features wrote, or one of LEO's unpacked embeddings.zip, "
    "such as embeddings/miniImageNet/center."
)


class FeatureSet(NamedTuple):
    features: NDArray[np.float32]
    """[image, feature]"""
    classes: dict[Split, list[Rows]]
    origin: dict[str, Any]
    """The images and the backbone that they came from, as far as that is known."""

    def write(self, file: Path) -> None:
        metadata = {"classes": json.dumps(self.classes), "origin": json.dumps(self.origin)}
        write_atomically(file, safetensors.numpy.save({"features": self.features}, metadata))

    def provenance(self) -> dict[str, Any]:
        return self.origin | {
            "classes": {split: len(found) for split, found in self.classes.items()},
            "images": len(self.features),
            "sha256": hashlib.sha256(self.features.data).hexdigest(),
        }


def load_features(root: str | None) -> FeatureSet:
    if root is None:
        raise UserError(f"task=embeddings needs task.root=DIR. {WHAT_TO_GIVE}")
    if not Path(root).exists():
        raise UserError(f"task.root={root} does not exist. {WHAT_TO_GIVE}")
    files = [one for one in visible_files(Path(root)) if one.name in (FILE_NAME, *LEO_FILES)]
    files = [one for one in files if one.parent.parent.name != EARLIER or one.parent == Path(root)]
    if len(folders := sorted({str(file.parent) for file in files})) != 1:
        holds = f"several sets: {', '.join(folders)}" if folders else "no features"
        raise UserError(f"task.root={root} holds {holds}. {WHAT_TO_GIVE}")
    try:
        found = _read_own(files[0]) if files[0].name == FILE_NAME else _read_leo(files)
        _check(found)
    except (LookupError, ValueError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(
            f"The features in {folders[0]} are damaged ({type(error).__name__}: {error}). "
            "Extract or download them again."
        ) from None
    return found


def _read_own(file: Path) -> FeatureSet:
    with safetensors.safe_open(file, "np") as opened:
        metadata, features = opened.metadata(), opened.get_tensor("features")
    classes = TypeAdapter(dict[Split, list[Rows]]).validate_json(metadata["classes"])
    return FeatureSet(features, classes, json.loads(metadata["origin"]))


def _read_leo(files: list[Path]) -> FeatureSet:
    """A key reads PREFIX-CLASS-IMAGE."""
    vectors: list[NDArray[Any]] = []
    classes: dict[Split, list[Rows]] = {split: [] for split in SPLITS}
    for file in files:
        content, by_class = read_pickle(file), defaultdict(list)
        for key, vector in zip(content["keys"], content["embeddings"], strict=True):
            by_class[as_text(key).split("-")[1]].append(vector)
        for name, own in sorted(by_class.items()):
            classes[LEO_FILES[file.name]].append(Rows(name, len(vectors), len(own)))
            vectors += own
    return FeatureSet(np.array(vectors, np.float32), classes, {})


def _check(found: FeatureSet) -> None:
    listed = sum(one.images for split in SPLITS for one in found.classes[split])
    if found.features.ndim != 2 or len(found.features) != listed:
        raise ValueError(f"there are {listed} images and an array of {found.features.shape}")
    if not np.isfinite(found.features).all():
        raise ValueError("some are not finite")
