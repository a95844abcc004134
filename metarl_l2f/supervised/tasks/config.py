"""The `task.*` settings of each family."""

import math
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from metarl_l2f.settings import Count, Settings

Examples = Annotated[Count, Field(le=100_000)]
Range = tuple[float, float]
# Absolute, so that a stored run finds its data from any working directory.
Location = Annotated[str, AfterValidator(lambda text: str(Path(text).expanduser().absolute()))]


class FamilySettings(Settings):
    kept_on_other_tasks: ClassVar[tuple[str, ...]] = ("shots", "queries")
    """What a run keeps when it is evaluated on another `task=`."""

    name: str
    shots: Examples = 5
    """Support examples of each class or function."""
    queries: Examples | None = None
    """Query examples of each in training; by default as many as shots."""

    @property
    def query_count(self) -> int:
        return self.queries or self.shots

    @property
    def label(self) -> str:
        """The task's name in tables and figures."""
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


class SinusoidSettings(FamilySettings):
    name: Literal["sinusoid", "sinusoid_maml", "sinusoid_disjoint"] = "sinusoid"
    waves: Waves = Waves()
    test_waves: Waves | None = None
    """Other ranges for the test tasks. Validation keeps those of training."""


class ImageSettings(FamilySettings):
    kept_on_other_tasks = ("ways", "shots", "queries", "image_size", "channels", "invert")

    name: Literal[
        "omniglot", "mini_imagenet", "tiered_imagenet", "cifar_fs", "fc100", "cub", "folder"
    ] = "folder"
    root: Location | None = None
    """The folder or archive that holds the set. It may be read-only."""
    download: bool = False
    """Fetch a named set into task.root, unless it is there."""
    splits: Location | None = None
    """A folder with train, val and test lists of classes, in place of the set's own split."""
    cache: Location | None = None
    """Where decoded images are kept; by default in your user cache folder."""
    ways: Annotated[Examples, Field(ge=2)] = 5
    """Classes in a task."""
    image_size: Annotated[Count, Field(le=512)] = 84
    """Images are resized to squares of this side."""
    channels: Literal[1, 3] = 3
    """1 for greyscale, 3 for colour."""
    invert: bool = False
    """Swap dark and light, as for ink on paper."""
    rotations: bool = False
    """Count each quarter turn of a class as another class."""

    @property
    def label(self) -> str:
        return f"{self.name} {self.ways}-way {self.shots}-shot"


class CustomSettings(FamilySettings):
    """Tasks from a sampler given in Python, which chooses its own numbers of examples."""

    name: Literal["custom"] = "custom"

    @property
    def label(self) -> str:
        return self.name


TaskSettings = Annotated[
    SinusoidSettings | ImageSettings | CustomSettings, Field(discriminator="name")
]
