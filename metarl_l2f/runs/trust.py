"""Which modules a stored run may import.

A run of a user's environment or network names the module that holds it. A downloaded run could
name any module, so only what this account has itself trained with is imported unasked.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from metarl_l2f.common.errors import UserError


def remember(choices: Iterable[str]) -> None:
    for choice in choices:
        with suppress(OSError):  # with a read-only home, loading asks for trust=true instead
            _marker(choice).parent.mkdir(parents=True, exist_ok=True)
            _marker(choice).touch()


def require_known(choices: Iterable[str]) -> None:
    if unknown := [choice for choice in choices if not _marker(choice).exists()]:
        raise UserError(
            "This run was trained elsewhere, and would import and call code that it names:\n  "
            + "\n  ".join(unknown)
            + "\nIf you trust that, add trust=true."
        )


def _marker(choice: str) -> Path:
    name = hashlib.sha256(choice.encode()).hexdigest()
    return platformdirs.user_state_path("metarl-l2f") / "trusted" / name
