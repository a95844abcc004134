"""Off-screen OpenGL for MuJoCo."""

import ctypes.util
import os
import sys

MISSING_OPENGL = (
    "MuJoCo could not start OpenGL, which videos need and training does not. On Debian or Ubuntu "
    "run `apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri` (or install libosmesa6 and set "
    "MUJOCO_GL=osmesa). In Python, import metarl_l2f before mujoco."
)


def choose_headless_backend() -> None:
    """On Linux without a display, name a backend before MuJoCo is imported, which fixes it."""
    chosen_or_display = ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY")
    if sys.platform != "linux" or any(os.environ.get(name) for name in chosen_or_display):
        return
    # Naming a backend whose library is absent would break `import mujoco`, and training with it.
    for library in ("EGL", "OSMesa"):
        if ctypes.util.find_library(library):
            os.environ["MUJOCO_GL"] = library.lower()
            return
