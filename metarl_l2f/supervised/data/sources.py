"""Meta-Dataset's sources: sets of images, with the groups of classes that episodes keep to."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from metarl_l2f.common.errors import UserError, suggestion
from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.supervised.data.cache import ImageSet
from metarl_l2f.supervised.data.classes import Layout, Rows, normal
from metarl_l2f.supervised.data.files import ARCHIVE_SUFFIXES, HIDDEN_PREFIXES, is_archive
from metarl_l2f.supervised.data.loading import load_images, published_size
from metarl_l2f.supervised.data.published import PUBLISHED, meta_dataset_alphabet_split
from metarl_l2f.supervised.data.records import SPEC_FILE, load_specified, read_specification
from metarl_l2f.supervised.data.variable_episodes import ClassGroups
from metarl_l2f.supervised.task_settings import ImageSettings, MetaDatasetSettings, PixelSettings

WHAT_TO_GIVE = "Give a folder that has a folder or an archive for each source."


class Source(NamedTuple):
    images: ImageSet
    groups: dict[Split, ClassGroups]
    published_images: int | None = None


def load_sources(settings: MetaDatasetSettings) -> dict[str, Source]:
    """In the order of their names."""
    if settings.root is None:
        raise UserError(f"task=meta_dataset needs task.root=DIR. {WHAT_TO_GIVE}")
    root = Path(settings.root)
    if (root / SPEC_FILE).exists() or not (places := _places(root)):
        raise UserError(f"task.root={root} holds no sources. {WHAT_TO_GIVE}")
    for name in settings.sources:
        if name not in places:
            raise UserError(f"{root} has no source '{name}'. {suggestion(name, places)}")
    sources = {}
    for name in sorted(set(settings.sources or places)):
        try:
            sources[name] = _load(name, places[name], settings)
        except UserError as error:
            error.add_note(
                f"That is the source {name}. To skip it, list the others as task.sources=[a,b]."
            )
            raise
    return sources


def _places(root: Path) -> dict[str, Path]:
    """A folder stands in for the archive that it was unpacked from."""
    entries = sorted(one for one in root.glob("*") if not one.name.startswith(HIDDEN_PREFIXES))
    ending = re.compile(f"({'|'.join(map(re.escape, ARCHIVE_SUFFIXES))})$", re.IGNORECASE)
    archives = {normal(ending.sub("", one.name)): one for one in entries if is_archive(one)}
    return archives | {normal(one.name): one for one in entries if one.is_dir()}


def _load(name: str, place: Path, settings: MetaDatasetSettings) -> Source:
    pixels = settings.model_dump(include=set(PixelSettings.model_fields)) | {"root": str(place)}
    if (place / SPEC_FILE).is_file():
        specification = read_specification(place / SPEC_FILE)
        images = load_specified(ImageSettings.parse(pixels), specification, settings.class_limit)
        return Source(images, specification.groups)

    known = [key for key, one in PUBLISHED.items() if re.match(one.pattern, name, re.IGNORECASE)]
    chosen = ImageSettings.parse(pixels | {"name": known[0] if known else "folder"})
    images, published = load_images(chosen), published_size(chosen.name)
    if chosen.name == "omniglot":
        return _by_alphabet(images)._replace(published_images=published)
    groups = {split: ClassGroups([list(range(len(images.classes[split])))]) for split in SPLITS}
    return Source(images, groups, published)


def _by_alphabet(images: ImageSet) -> Source:
    """Under Meta-Dataset's split, which is not that of task=omniglot."""
    classes: dict[Split, list[Rows]] = {split: [] for split in SPLITS}
    members: dict[Split, dict[str, list[int]]] = {split: defaultdict(list) for split in SPLITS}
    for one in sorted(one for found in images.classes.values() for one in found):
        alphabet = one.name.partition("/")[0]
        split = meta_dataset_alphabet_split(alphabet)
        members[split][alphabet].append(len(classes[split]))
        classes[split].append(one)
    groups = {split: ClassGroups(list(members[split].values())) for split in SPLITS}
    return Source(
        images._replace(classes=classes, layout=Layout("Meta-Dataset's alphabets")), groups
    )
