"""A source with Meta-Dataset's dataset_spec.json: its converted records, or class folders."""

import functools
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from metarl_l2f.common.errors import UserError, require_extra
from metarl_l2f.common.streams import Split
from metarl_l2f.supervised.data.cache import ImageSet, cached
from metarl_l2f.supervised.data.classes import ImageClass, Layout, Picture, normal
from metarl_l2f.supervised.data.files import is_image, visible_files
from metarl_l2f.supervised.data.folders import class_folders
from metarl_l2f.supervised.data.variable_episodes import ClassGroups
from metarl_l2f.supervised.task_settings import ImageSettings

SPEC_FILE = "dataset_spec.json"
SPLIT_KEYS: dict[str, Split] = {"TRAIN": "train", "VALID": "validation", "TEST": "test"}


class Specification(NamedTuple):
    classes: list[tuple[str, Split]]
    """By their numbers, which run through the splits in order."""
    groups: dict[Split, ClassGroups]


def read_specification(file: Path) -> Specification:
    try:
        content = json.loads(file.read_bytes())
        names = [content["class_names"][str(n)] for n in range(len(content["class_names"]))]
        classes: list[tuple[str, Split]] = []
        groups = {}
        for key, split in SPLIT_KEYS.items():
            count, groups[split] = _groups(content, key, names[len(classes) :])
            classes += [(names[len(classes) + place], split) for place in range(count)]
    except (LookupError, ValueError, TypeError, RecursionError) as error:
        raise UserError(
            f"{file} is damaged or in an unknown layout ({type(error).__name__}: {error}). "
            "Restore it from Meta-Dataset's repository, or convert the source again."
        ) from None
    return Specification(classes, groups)


def load_specified(settings: ImageSettings, specification: Specification, limit: int) -> ImageSet:
    """`limit` is on the images read from each class's records."""
    folder = Path(str(settings.root))
    files = list(visible_files(folder))
    has_records = any(file.suffix == ".tfrecords" for file in files)

    def read(scratch: Path, layout: Layout) -> Iterator[ImageClass]:
        loose = {
            normal(one.name): one.pictures
            for one in class_folders(list(filter(is_image, files)), layout)
        }
        for number, (name, split) in enumerate(specification.classes):
            if has_records:
                yield ImageClass(name, _pictures(folder / f"{number}.tfrecords", limit), split)
            elif normal(name) in loose:
                yield ImageClass(name, loose[normal(name)], split)
            else:
                raise UserError(
                    f"{folder / SPEC_FILE} lists the class '{name}', but there is neither "
                    f"{number}.tfrecords nor a folder of that name beside it. Add one."
                )

    return cached(settings, files, read, limit=limit)


def _groups(content: dict[str, Any], key: str, names: list[str]) -> tuple[int, ClassGroups]:
    """A split's number of classes, and their groups. `names` start with its own."""
    if "split_subgraphs" in content:
        children = {node["wn_id"]: node["children_ids"] for node in content["split_subgraphs"][key]}
        count = sum(not below for below in children.values())
        places = {name: place for place, name in enumerate(names[:count])}

        @functools.cache
        def leaves(node: str) -> frozenset[int]:
            below = children[node]
            return frozenset.union(*map(leaves, below)) if below else frozenset([places[node]])

        spans = [sorted(leaves(node)) for node in sorted(children) if children[node]]
        return count, ClassGroups(spans, is_hierarchy=True)
    if "superclasses_per_split" in content:
        counts = content["superclasses_per_split"]
        first = sum(counts[other] for other in itertools.takewhile(key.__ne__, SPLIT_KEYS))
        sizes = [content["classes_per_superclass"][str(first + n)] for n in range(counts[key])]
    else:
        sizes = [content["classes_per_split"][key]]
    ends = [0, *itertools.accumulate(sizes)]
    if ends[-1] > len(names):
        raise ValueError("it counts more classes than it names")
    return ends[-1], ClassGroups([list(range(*span)) for span in itertools.pairwise(ends)])


def _pictures(file: Path, limit: int) -> list[Picture]:
    require_extra("vision", "Reading records", "tfrecord")
    from tfrecord.reader import example_loader

    try:
        examples = example_loader(str(file), None, {"image": "byte"})
        return [example["image"] for example in itertools.islice(examples, limit)]
    except Exception as error:  # a damaged record can raise almost anything
        raise UserError(
            f"{file} is missing or damaged ({type(error).__name__}: {error}). "
            "Convert the source again."
        ) from None
