"""Which classes are for training, validation and test: by folders, lists or a fixed rule."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.supervised.data.classes import ImageClass, Layout, normal, refuse_case_twins, some
from metarl_l2f.supervised.data.tables import listed_classes

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# These mean a split only beside another that does, as in base/, val/ and novel/.
SPLIT_WORDS: dict[str, Split] = {
    **SPLIT_NAMES,
    "base": "train",
    "dev": "validation",
    "novel": "test",
}
SPLIT_WORD = re.compile(rf"(?:meta)?({'|'.join(SPLIT_WORDS)})(?:set|data|split|classes|images)?")
LIST_SUFFIXES = (".txt", ".csv")
HELD_OUT_SHARE, USUAL_WAYS = 0.2, 5
FIXED_RULE = "a fixed rule"


def split_named(name: str) -> tuple[Split, str] | None:
    """The one split in a name such as meta_train or TestSet2, and the name's other words."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]
    matches = [match for word in words if (match := SPLIT_WORD.fullmatch(word))]
    if len(matches) != 1:
        return None
    return SPLIT_WORDS[matches[0][1]], " ".join(word for word in words if word != matches[0][0])


def is_split_list(file: Path) -> bool:
    return file.suffix.lower() in LIST_SUFFIXES and split_named(file.stem) is not None


def split_lists(files: Iterable[Path]) -> dict[Split, Path]:
    """The lists in the highest folder that has any. Plain names such as train.txt come first."""
    sets: dict[tuple[Path, str], list[tuple[Split, Path]]] = defaultdict(list)
    for file in filter(is_split_list, files):
        if named := split_named(file.stem):
            sets[file.parent, named[1]].append((named[0], file))
    ranks = {
        (folder, words): (len(folder.parts), bool(words))
        for (folder, words), own in sets.items()
        if _is_split([file.stem for _, file in own])
    }
    best = [sets[key] for key, rank in ranks.items() if rank == min(ranks.values())]
    lists = [entry for own in best for entry in own]
    found = dict(lists)
    if len(best) > 1 or len(found) < len(lists):
        raise UserError(
            f"There are rival split files: {some(str(file) for _, file in lists)}. Put the ones "
            "to use in a folder of their own, and choose it with task.splits=DIR."
        )
    return {split: found[split] for split in SPLITS if split in found}


def by_folders(classes: Sequence[ImageClass], layout: Layout) -> list[ImageClass]:
    """Those of the classes that lie below folders such as train/, which give their split."""
    paths = [one.name.split("/") for one in classes]
    if all(len(path) > 1 and split_named(path[-1]) for path in paths):  # as in cat/train
        paths = [[path[-1], *path[:-1]] for path in paths]
    for depth in range(max(map(len, paths), default=0) - 1):
        folders = {path[depth] for path in paths if len(path) > depth + 1}
        splits = {name: named[0] for name in sorted(folders) if (named := split_named(name))}
        if not _is_split(list(splits), allows_one=depth == 0):
            continue
        placed, left_out = [], []
        for one, path in zip(classes, paths, strict=True):
            if len(path) > depth + 1 and (split := splits.get(path[depth])):
                placed.append(
                    ImageClass("/".join(path[:depth] + path[depth + 1 :]), one.pictures, split)
                )
            else:
                left_out.append(one.name)
        layout.split_by = f"the folders {some(splits)}"
        note_left_out(layout, left_out, "in none of those folders")
        return placed
    return []


def by_lists(
    classes: Iterable[ImageClass], lists: dict[Split, Path], layout: Layout
) -> Iterator[ImageClass]:
    known = {normal(one.name): one for one in classes}
    unlisted = dict.fromkeys(known)
    for split, file in lists.items():
        listed = listed_classes(file, list(known))
        yield from (one._replace(split=split) for name, one in known.items() if name in listed)
        unlisted = {name: None for name in unlisted if name not in listed}
    note_left_out(layout, list(unlisted), "in none of those files")


def by_fixed_rule(classes: Sequence[ImageClass], layout: Layout) -> list[ImageClass]:
    """The last fifth tests and the fifth before it validates: five each at least, up to a third."""
    count, layout.split_by = len(classes), FIXED_RULE
    held_out = max(round(HELD_OUT_SHARE * count), min(USUAL_WAYS, count // 3))
    splits: list[Split] = ["train"] * (count - 2 * held_out)
    splits += ["validation"] * held_out
    splits += ["test"] * held_out
    return [one._replace(split=split) for one, split in zip(classes, splits, strict=True)]


def disjoint(classes: Iterable[ImageClass]) -> Iterator[ImageClass]:
    seen: dict[str, Split | None] = {}
    spellings: dict[str, str] = {}
    for one in classes:
        refuse_case_twins(one.name, spellings)
        if (first := seen.setdefault(normal(one.name), one.split)) != one.split:
            raise UserError(
                f"The class '{one.name}' is in both the {first} and the {one.split} split. "
                "Few-shot splits share no class: keep it in one."
            )
        yield one


def note_left_out(layout: Layout, names: Sequence[str], why: str) -> None:
    if names:
        layout.notes.append(f"Left out {len(names):,} {why}: {some(names)}.")


def _is_split(names: Sequence[str], allows_one: bool = True) -> bool:
    """A lone test_tube is no split. A lone train is, and so are meta_train and meta_test."""
    splits = {named[0] for name in names if (named := split_named(name))}
    return len(splits) > 1 or (allows_one and any(name.lower() in SPLIT_NAMES for name in names))
