"""What RLBench needs of a machine, and finding out which of it is missing."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

COPPELIASIM = (
    "https://downloads.coppeliarobotics.com/V4_1_0/CoppeliaSim_Edu_V4_1_0_Ubuntu20_04.tar.xz"
)
PIP = "pip install git+https://github.com/stepjam/RLBench.git"
XVFB = 'xvfb-run -a -s "-screen 0 1024x768x24 +extension GLX +render -noreset"'
LIBRARY = "libcoppeliaSim.so"
DISPLAY_SECONDS = 20

RLBENCH_INSTALL = f"""\
env=rlbench_fs10 needs Linux, CoppeliaSim 4.1.0, PyRep and RLBench (for non-commercial use only):
  1. Unpack this into a folder that you can write to:
     {COPPELIASIM}
  2. Before installing, and for every run:
     export COPPELIASIM_ROOT=/that/folder
     export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$COPPELIASIM_ROOT
     export QT_QPA_PLATFORM_PLUGIN_PATH=$COPPELIASIM_ROOT
  3. {PIP}
     It builds PyRep, with a C compiler and Python's headers. PyPI's pyrep is another project.
  4. Without a display, put this before the command:
     {XVFB}
`metarl-l2f check-rlbench` says which of these is missing.
env=fs10_mujoco has the same fifteen tasks in our own scenes, and needs none of this."""


class Check(NamedTuple):
    what: str
    holds: bool
    remedy: str


def checks() -> Iterator[Check]:
    """Those that need no simulator to start."""
    yield Check("Linux", sys.platform == "linux", "Use Linux, or env=fs10_mujoco.")
    yield from _coppeliasim(os.environ.get("COPPELIASIM_ROOT"))
    yield Check("RLBench", bool(find_spec("rlbench")), f"Run: {PIP}")
    # Importing PyRep would load the simulator, so its files are looked at.
    pyrep = find_spec("pyrep")
    folders = (pyrep and pyrep.submodule_search_locations) or ()
    is_right = any(Path(folder, "errors.py").is_file() for folder in folders)
    other = "Run: pip uninstall pyrep, which is another project. Then run: " if pyrep else "Run: "
    yield Check("PyRep", is_right, other + PIP)
    yield from _display()


def _coppeliasim(root: str | None) -> Iterator[Check]:
    is_there = bool(root) and Path(root or "", LIBRARY).is_file()
    remedy = f"Unpack {COPPELIASIM}, and export COPPELIASIM_ROOT=/that/folder"
    yield Check(f"COPPELIASIM_ROOT names a folder with {LIBRARY}", is_there, remedy)
    if not (root and is_there):
        return
    yield Check("That folder is writable", os.access(root, os.W_OK), "Move it to one of yours.")
    for name, value in {
        "LD_LIBRARY_PATH": "$LD_LIBRARY_PATH:$COPPELIASIM_ROOT",
        "QT_QPA_PLATFORM_PLUGIN_PATH": "$COPPELIASIM_ROOT",
    }.items():
        listed = {Path(one).resolve() for one in os.environ.get(name, "").split(os.pathsep) if one}
        yield Check(f"{name} has it", Path(root).resolve() in listed, f"Run: export {name}={value}")


def _display() -> Iterator[Check]:
    remedy = f"Put this before the command: {XVFB}"
    yield Check("DISPLAY is set", bool(os.environ.get("DISPLAY")), remedy)
    if os.environ.get("DISPLAY") and (program := shutil.which("xdpyinfo")):
        try:
            answer = subprocess.run([program], capture_output=True, timeout=DISPLAY_SECONDS).stdout
        except subprocess.TimeoutExpired:
            answer = b""
        yield Check("That display answers, and has GLX", b"GLX" in answer.split(), remedy)
