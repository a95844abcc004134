"""Fetching a published set on request."""

from collections.abc import Iterable
from pathlib import Path

from metarl_l2f.common.errors import UserError
from metarl_l2f.supervised.data.published import Download


def download(downloads: Iterable[Download], root: Path) -> None:
    """A file that is already there is the user's, and stays whatever its checksum."""
    import pooch  # with requests, which nothing else needs

    for one in downloads:
        if (root / one.file).exists():
            continue
        try:
            pooch.retrieve(one.url, one.md5 and f"md5:{one.md5}", one.file, root)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Downloading {one.file} failed: {error}\n{how_to_fetch([one], root)}"
            ) from None


def how_to_fetch(downloads: Iterable[Download], root: Path | str) -> str:
    lines = [f"  {one.file} from {one.url}" for one in downloads]
    return "\n".join([f"To fetch it yourself, put this in {root}, packed or not:", *lines])
