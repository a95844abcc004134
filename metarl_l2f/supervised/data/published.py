"""The published sets: where to get each, and its standard split."""

import re
from collections.abc import Callable
from typing import NamedTuple

from metarl_l2f.common.streams import Split

DRIVE = "https://drive.usercontent.google.com/download?export=download&confirm=t&id="
ZENODO = "https://zenodo.org/record/7978538/files/"
OMNIGLOT = "https://github.com/brendenlake/omniglot/raw/master/python/"


class Download(NamedTuple):
    file: str
    url: str
    md5: str | None


class Published(NamedTuple):
    pattern: str
    """How the names of its folders and archives start."""
    images: int
    classes: tuple[int, int, int]
    """For training, validation and test."""
    downloads: tuple[Download, ...]
    place: Callable[[str], tuple[str, Split] | None] | None = None
    """From a class's path to its name and split, unless the files themselves give the split."""


def _omniglot(path: str) -> tuple[str, Split] | None:
    """The split of Vinyals et al. (2016): 1028, 172 and 423 characters."""
    if not (match := re.search(r"([^/]+)/character(\d+)$", path)):
        return None
    alphabet, number = match[1], int(match[2])
    validation = "Armenian Bengali Early_Aramaic Hebrew Mkhedruli_(Georgian)"
    test = """Kannada Keble Malayalam Manipuri Mongolian Old_Church_Slavonic_(Cyrillic) Oriya
        Sylheti Syriac_(Serto) Tengwar Tibetan ULOG"""
    if alphabet == "Gurmukhi" and number > 41:
        return match[0], "test"
    return match[0], _listed(alphabet, validation, test)


def meta_dataset_alphabet_split(alphabet: str) -> Split:
    """Omniglot's evaluation set tests, and the five smallest other alphabets validate."""
    validation = """Alphabet_of_the_Magi Blackfoot_(Canadian_Aboriginal_Syllabics) Tagalog
        Inuktitut_(Canadian_Aboriginal_Syllabics) Ojibwe_(Canadian_Aboriginal_Syllabics)"""
    test = """Angelic Atemayar_Qelisayer Atlantean Aurek-Besh Avesta Ge_ez Glagolitic Gurmukhi
        Kannada Keble Malayalam Manipuri Mongolian Old_Church_Slavonic_(Cyrillic) Oriya Sylheti
        Syriac_(Serto) Tengwar Tibetan ULOG"""
    return _listed(alphabet, validation, test)


def _cifar_fs(path: str) -> tuple[str, Split]:
    """The split of Bertinetto et al. (2019): 64, 16 and 20 classes."""
    name = path.rpartition("/")[2]
    validation = """beaver beetle butterfly camel cattle crab crocodile flatfish lamp maple_tree
        motorcycle otter sea shark television tractor"""
    test = """baby bed bicycle chimpanzee fox leopard man pickup_truck plain poppy rocket rose snail
        sweet_pepper table telephone wardrobe whale woman worm"""
    return name, _listed(name, validation, test)


def _fc100(path: str) -> tuple[str, Split]:
    """The split of Oreshkin et al. (2018): 12, 4 and 4 superclasses of five classes."""
    name = path.rpartition("/")[2]
    validation = """bear camel cattle chimpanzee crab elephant hamster kangaroo leopard lion lobster
        mouse rabbit shrew snail spider squirrel tiger wolf worm"""
    test = """baby beaver bee beetle boy butterfly caterpillar cockroach dolphin fox girl man otter
        porcupine possum raccoon seal skunk whale woman"""
    return name, _listed(name, validation, test)


def _cub(path: str) -> tuple[str, Split] | None:
    """The split of Chen et al. (2019): 100, 50 and 50 species, by their numbers."""
    if not (match := re.search(r"(?<![^/])(\d{3})\.[^/]+$", path)):
        return None
    cycle: tuple[Split, ...] = ("test", "train", "validation", "train")
    return match[0], cycle[int(match[1]) % 4]


def _listed(name: str, validation: str, test: str) -> Split:
    return (
        "test" if name in test.split() else "validation" if name in validation.split() else "train"
    )


_CIFAR_100 = Download(
    "cifar-100-binary.tar.gz",
    "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
    "03b5dce01913d631647c71ecec9e9cb8",
)
PUBLISHED = {
    "omniglot": Published(
        r"omniglot",
        32_460,
        (1028, 172, 423),
        (
            Download(
                "images_background.zip",
                f"{OMNIGLOT}images_background.zip",
                "68d2efa1b9178cc56df9314c21c6e718",
            ),
            Download(
                "images_evaluation.zip",
                f"{OMNIGLOT}images_evaluation.zip",
                "6b91aef0f799c5bb55b94e3f2daec811",
            ),
        ),
        _omniglot,
    ),
    "mini_imagenet": Published(
        r"mini.?imagenet",
        60_000,
        (64, 16, 20),
        (
            Download(
                "mini-imagenet.tar.gz",
                f"{DRIVE}16V_ZlkW4SsnNDtnGmaBRq2OoPmUOc5mY",
                "b38f1eb4251fb9459ecc8e7febf9b2eb",
            ),
        ),
    ),
    "tiered_imagenet": Published(
        r"tiered.?imagenet",
        779_165,
        (351, 97, 160),
        tuple(
            Download(file, f"{ZENODO}{file}", None)
            for split in ("train", "val", "test")
            for file in (f"tiered-imagenet-{split}_{part}.pkl" for part in ("images_png", "labels"))
        ),
    ),
    "cifar_fs": Published(r"cifar.?(100|fs)", 60_000, (64, 16, 20), (_CIFAR_100,), _cifar_fs),
    "fc100": Published(r"(cifar|fc).?100", 60_000, (60, 20, 20), (_CIFAR_100,), _fc100),
    "cub": Published(
        r"cub(?![a-z])",
        11_788,
        (100, 50, 50),
        (
            Download(
                "CUB_200_2011.tgz",
                "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
                "97eceeb196236b17998738112f37df78",
            ),
        ),
        _cub,
    ),
}
