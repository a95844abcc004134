"""What a run was trained with besides its settings: the user's code, and its data."""

from typing import NamedTuple, Self

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.settings import Settings
from metarl_l2f.common.streams import Split

UNRECORDED = "Format 1 stored no record of this run's {}, so {} cannot be known."


class SeenClass(NamedTuple):
    name: str
    split: Split
    sketch: tuple[int, ...]
    """Fingerprints of some of its examples, which find it again under another name."""


class DataRecord(Settings):
    sha256: str = ""
    """Of the examples and their splits, wherever they lie and however they are resized."""
    classes: tuple[SeenClass, ...] = ()
    inherited: tuple[SeenClass, ...] = ()
    """The classes of the runs whose weights this one started from."""


class Origin(Settings):
    code: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """A hash for each of the user's modules."""
    data: DataRecord | None = None
    is_whole: bool = True
    """False if some of the training was stored in format 1, which recorded none of this."""
    notes: tuple[str, ...] = ()
    """What happened in training that every result has to mention."""

    def changed_code(self, now: Self) -> list[str]:
        if not self.code:
            return []
        return [name for name in self.code | now.code if self.code.get(name) != now.code.get(name)]

    def has_other_data(self, now: Self) -> bool:
        return bool(self.data and now.data and self.data.sha256 != now.data.sha256)

    def continued(self, now: Self, iteration: int, accepts_new_code: bool) -> Self:
        """The origin of a run that resumes with today's code and data, if it may."""
        if self.has_other_data(now):
            raise UserError(
                "Cannot resume on other data: the examples or their split differ from those that "
                "this run was trained on. Give it the same data, in any place, or start a new run "
                "with another out, and with model.start_from=THIS_RUN to keep its weights."
            )
        notes = self.notes
        if changed := ", ".join(self.changed_code(now)):
            if not accepts_new_code:
                raise UserError(
                    f"Cannot resume: the code of {changed} has changed since this run was trained. "
                    "Restore it, or start a new run with another out. With resume=anyway the run "
                    "goes on, and its results say so."
                )
            notes = (*notes, f"The code of {changed} was changed at iteration {iteration}.")
        return self.model_copy(
            update={"code": now.code, "data": self.data or now.data, "notes": notes}
        )
