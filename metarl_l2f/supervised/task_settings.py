"""The `task.*` settings of each family."""

import math
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from metarl_l2f.common.settings import Count, Only, Settings

Examples = Annotated[Count, Field(le=100_000)]
Range = tuple[float, float]
# Absolute, so that a stored run finds its data from any working directory.
Location = Annotated[str, AfterValidator(lambda text: str(Path(text).expanduser().absolute()))]
# Names stay text when they look like numbers.
Names = tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...]
DEFAULT_BACKBONE = "microsoft/resnet-18"
MIN_WAYS = 5
WITH_COUNTED_EXAMPLES = Only(
    "to tasks whose examples are counted by settings, and not by a sampler or a tracker",
    lambda run: run.task.name not in ("custom", "videos"),
)


def _folder_or_hub_name(text: str) -> str:
    path = Path(text).expanduser()
    return str(path.absolute()) if path.is_dir() else text


BackboneName = Annotated[str, AfterValidator(_folder_or_hub_name)]


class FamilySettings(Settings):
    kept_on_other_tasks: ClassVar[tuple[str, ...]] = ()
    """What a run keeps when it is evaluated on another `task=`."""

    name: str

    @property
    def query_count(self) -> int:
        return 1

    @property
    def label(self) -> str:
        """The task's name in tables and figures."""
        return self.name


class ShotSettings(FamilySettings):
    kept_on_other_tasks: ClassVar[tuple[str, ...]] = ("shots", "queries")

    shots: Annotated[Examples, WITH_COUNTED_EXAMPLES] = 5
    """Support examples of each class or function."""
    queries: Annotated[Examples | None, WITH_COUNTED_EXAMPLES] = None
    """Query examples of each in training; by default as many as shots."""

    @property
    def query_count(self) -> int:
        return self.queries or self.shots

    @property
    def label(self) -> str:
        return f"{self.name} {self.shots}-shot"


class Waves(Settings):
    amplitude: Range = (0.1, 5.0)
    """Range of A in A sin(ωx + φ)."""
    frequency: Range = (0.8, 1.2)
    """Range of ω."""
    phase: Range = (0.0, math.pi)
    """Range of φ."""

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for name, (low, high) in self:
            if not -1e6 <= low <= high <= 1e6:
                raise ValueError(
                    f"The sinusoid's {name}=[{low},{high}] is no range. "
                    "Put the lower end first, and keep both within ±1e6."
                )
        return self


class SinusoidSettings(ShotSettings):
    name: Literal["sinusoid", "sinusoid_maml", "sinusoid_disjoint"] = "sinusoid"
    waves: Waves = Waves()
    test_waves: Waves | None = None
    """Other ranges for the test tasks. Validation keeps those of training."""


class ClassSettings(ShotSettings):
    root: Location | None = None
    """The folder or archive that holds the set. It may be read-only."""
    ways: Annotated[Examples, Field(ge=2)] = 5
    """Classes in a task."""

    @property
    def label(self) -> str:
        return f"{self.name} {self.ways}-way {self.shots}-shot"


class PixelSettings(Settings):
    cache: Location | None = None
    """Where decoded images are kept; by default in your user cache folder."""
    image_size: Annotated[Count, Field(le=512)] = 84
    """Images are resized to squares of this side."""
    channels: Literal[1, 3] = 3
    """1 for greyscale, 3 for colour."""
    invert: bool = False
    """Swap dark and light, as for ink on paper."""


class ImageSettings(PixelSettings, ClassSettings):
    kept_on_other_tasks = ("ways", "shots", "queries", "image_size", "channels", "invert")

    name: Literal[
        "omniglot", "mini_imagenet", "tiered_imagenet", "cifar_fs", "fc100", "cub", "folder"
    ] = "folder"
    download: bool = False
    """Fetch a named set into task.root, unless it is there."""
    splits: Location | None = None
    """A folder with train, val and test lists of classes, in place of the set's own split."""
    rotations: bool = False
    """Count each quarter turn of a class as another class."""


class EmbeddingSettings(ClassSettings):
    name: Literal["embeddings"] = "embeddings"
    root: Location | None = None
    """The folder that extract-features wrote, or one with LEO's *_embeddings.pkl files."""


class MetaDatasetSettings(PixelSettings, FamilySettings):
    name: Literal["meta_dataset"] = "meta_dataset"
    root: Location | None = None
    """A folder with a folder or an archive for each source. It may be read-only."""
    sources: Names = ()
    """The sources to use, as [a,b]; by default all in task.root."""
    train_sources: Names = ()
    """Those to train and validate on; by default all that have training classes."""
    max_ways: Annotated[Examples, Field(ge=MIN_WAYS)] = 50
    """Most classes in an episode."""
    max_support: Examples = 500
    """Most support images in an episode."""
    queries: Examples = 10
    """Most queries of each class."""
    class_limit: Annotated[Count, Field(ge=2)] = 2000
    """Images read from the records of each class."""

    @property
    def query_count(self) -> int:
        return self.queries

    @model_validator(mode="after")
    def _support_covers_ways(self) -> Self:
        if self.max_support < self.max_ways:
            raise ValueError(
                f"task.max_support={self.max_support} cannot give each of task.max_ways="
                f"{self.max_ways} classes an image. Raise the first, or lower the second."
            )
        return self


class VideoSettings(FamilySettings):
    name: Literal["videos"] = "videos"
    root: Location | None = None
    """A folder of sequences, each with its frames and a groundtruth_rect.txt."""
    validation: Names = ()
    """Sequences kept out of training for validation, as [a,b]."""
    test: Names = ()
    """Sequences kept out of training for evaluation."""
    backbone: BackboneName = DEFAULT_BACKBONE
    """The frozen ResNet: a name on the Hugging Face Hub, or a folder."""
    max_gap: Count = 10
    """Most frames from the one that a task adapts on to the one that scores it."""

    @model_validator(mode="after")
    def _splits_are_apart(self) -> Self:
        if both := sorted({*self.validation} & {*self.test}):
            raise ValueError(f"{both[0]} is in task.validation and task.test. Keep it in one.")
        return self


class CustomSettings(ShotSettings):
    """Tasks from a sampler given in Python, which chooses its own numbers of examples."""

    name: Literal["custom"] = "custom"

    @property
    def label(self) -> str:
        return self.name


TaskSettings = Annotated[
    SinusoidSettings
    | ImageSettings
    | EmbeddingSettings
    | MetaDatasetSettings
    | VideoSettings
    | CustomSettings,
    Field(discriminator="name"),
]
