"""Keeping what a run has learned from out of its held-out classes, whatever happens to the files.

A class is known again by its name, or by the fingerprints of its examples.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from metarl_l2f.common.streams import SPLITS, Split
from metarl_l2f.runs.hashing import digest
from metarl_l2f.runs.origin import DataRecord, SeenClass
from metarl_l2f.supervised.data.classes import normal, some

# A record has about this many fingerprints, and at least a few for each class.
SKETCH_BUDGET, MIN_SKETCH = 8192, 3
# An example that more classes share is a placeholder, and identifies none.
MAX_SHARING = 10


class Division(NamedTuple):
    """The classes to use, as places in the list that was given."""

    places: dict[Split, list[int]]
    record: DataRecord
    notes: list[str]


def divide(
    found: Sequence[SeenClass], trained: DataRecord | None, is_by_rule: bool = False
) -> Division:
    """`found` have all their fingerprints, and the splits that their files give them today.

    A rule's split moves when classes are added, so the stored one is kept while it can be had.
    """
    trained, notes = trained or DataRecord(), []
    places = {split: [i for i, one in enumerate(found) if one.split == split] for split in SPLITS}
    if is_by_rule and (stored := _stored_places(found, trained.classes)) is not None:
        used = {place for own in stored.values() for place in own}
        if added := [one.name for place, one in enumerate(found) if place not in used]:
            notes.append(
                f"The run keeps its own split, without {len(added):,} new class(es): {some(added)}."
            )
        places = stored

    earlier = _Index([*trained.classes, *trained.inherited])
    today = _Index(
        [found[place]._replace(split=split) for split in SPLITS for place in places[split]]
    )
    for split in SPLITS[1:]:
        before = SPLITS[: SPLITS.index(split)]
        seen = {
            place
            for place in places[split]
            if any(
                one.split in before for one in _namesakes_or_copies(found[place], earlier, today)
            )
        }
        if seen:
            places[split] = [place for place in places[split] if place not in seen]
            notes.append(
                f"Left out of the {split} split, since training has used them or their copies: "
                f"{some(found[place].name for place in sorted(seen))}."
            )
    chosen = [found[place]._replace(split=split) for split in SPLITS for place in places[split]]
    return Division(places, _record(chosen, trained.inherited), notes)


def seen_class(name: str, split: Split, fingerprints: Iterable[int]) -> SeenClass:
    text = normal(name).encode(errors="backslashreplace").decode()  # a folder's may not be UTF-8
    return SeenClass(text, split, tuple(sorted(set(fingerprints))))


class _Index:
    def __init__(self, classes: Sequence[SeenClass]) -> None:
        self._classes = classes
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_example: dict[int, list[int]] = defaultdict(list)
        for place, one in enumerate(classes):
            self._by_name[one.name].append(place)
            for example in one.sketch:
                self._by_example[example].append(place)

    def named(self, one: SeenClass) -> list[int]:
        return self._by_name.get(one.name, [])

    def copies(self, one: SeenClass) -> list[int]:
        """The classes that share half of their examples with it, or half of its own."""
        holders = (self._by_example.get(example, ()) for example in one.sketch)
        shared = Counter(place for own in holders if len(own) <= MAX_SHARING for place in own)
        return [
            place
            for place, count in shared.items()
            if 2 * count >= min(len(one.sketch), len(self._classes[place].sketch))
        ]

    def at(self, places: Iterable[int]) -> list[SeenClass]:
        return [self._classes[place] for place in places]


def _namesakes_or_copies(one: SeenClass, earlier: _Index, today: _Index) -> list[SeenClass]:
    return [*earlier.at(earlier.named(one) + earlier.copies(one)), *today.at(today.copies(one))]


def _stored_places(
    found: Sequence[SeenClass], stored: Sequence[SeenClass]
) -> dict[Split, list[int]] | None:
    """Where the stored classes are now, if all of those for test are still there."""
    index, taken = _Index(found), set()
    places: dict[Split, list[int]] = {split: [] for split in SPLITS}
    for one in stored:
        copies, named = index.copies(one), index.named(one)
        candidates = [*(place for place in copies if place in named), *copies, *named]
        if (place := next((place for place in candidates if place not in taken), None)) is not None:
            places[one.split].append(place)
            taken.add(place)
        elif one.split == "test":
            return None
    return places if places["test"] else None


def _record(classes: Sequence[SeenClass], inherited: tuple[SeenClass, ...]) -> DataRecord:
    """A sketch has a class's lowest fingerprints, which stay when other examples are added."""
    size = max(MIN_SKETCH, SKETCH_BUDGET // max(1, len(classes)))
    return DataRecord(
        sha256=digest([one[1:] for one in classes]),
        classes=tuple(one._replace(sketch=one.sketch[:size]) for one in classes),
        inherited=inherited,
    )
