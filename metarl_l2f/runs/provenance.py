"""The software and hardware behind a result."""

import json
import platform
import shutil
import subprocess
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from metarl_l2f.common.machine import allowed_cpus, cpu_name

PACKAGES = ("metarl-l2f", "torch", "numpy", "gymnasium", "mujoco", "hydra-core")
CHECKOUT = Path(__file__).resolve().parents[2]


def provenance() -> dict[str, Any]:
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": _commit(),
        "versions": {
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in PACKAGES},
        },
        "system": platform.platform(),
        "cpu": cpu_name(),
        "cpus": allowed_cpus(),
    }


def _commit() -> str | None:
    """A checkout's commit, marked if it has changes, or the one that pip installed from."""
    if (CHECKOUT / ".git").exists() and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        described = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
        return described.stdout.strip() or None
    origin = metadata.distribution("metarl-l2f").read_text("direct_url.json") or "{}"
    return json.loads(origin).get("vcs_info", {}).get("commit_id")
