"""Create .venv, and install the project in it with the build of torch that suits this machine.

python scripts/install.py [auto|cpu|cuda]
"""

import argparse
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
TORCH_VERSION = "2.13.0"
METAWORLD = "metaworld==3.1.2"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def succeeds(*command: object, quiet: bool = False) -> bool:
    return subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=quiet).returncode == 0


def pip_install(*arguments: str, quiet: bool = False) -> bool:
    # Compiling every module takes longer than installing it, and most are never imported.
    lazily = [] if sys.dont_write_bytecode else ["--no-compile"]
    return succeeds(PYTHON, "-m", "pip", "install", "--quiet", *lazily, *arguments, quiet=quiet)


def has_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) and succeeds("nvidia-smi", "-L", quiet=True)


def install_torch(build: str) -> bool:
    wanted = {"auto": "True", "cpu": "not torch.version.cuda", "cuda": "torch.version.cuda"}[build]
    if succeeds(PYTHON, "-c", f"import torch; assert {wanted}", quiet=True):
        return True
    wants_cuda = build == "cuda" or (build == "auto" and has_gpu())
    print(f"Installing torch {TORCH_VERSION}...", flush=True)
    if sys.platform != "linux":
        if wants_cuda:
            print("Here pip's torch has no CUDA. For one that does, see pytorch.org/get-started.")
        return pip_install(f"torch=={TORCH_VERSION}")
    if wants_cuda:
        return pip_install("--force-reinstall", f"torch==={TORCH_VERSION}")
    # On Linux the plain version is a CUDA build of several GB. A mirror may have the small one.
    cpu_build = f"torch=={TORCH_VERSION}+cpu"
    return pip_install(cpu_build, quiet=True) or pip_install(cpu_build, "--index-url", CPU_INDEX)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("torch", nargs="?", default="auto", choices=["auto", "cpu", "cuda"])
    build = parser.parse_args().torch
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before pip can check)
        sys.exit("metarl-l2f needs Python 3.11 or later. Name one: make PYTHON=python3.12 ...")
    if not succeeds(sys.executable, "-c", "import ensurepip", quiet=True):
        sys.exit("This Python cannot make environments. On Debian: apt-get install python3-venv")
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=sys.platform != "win32")
    if not install_torch(build):
        sys.exit("torch did not install; pip's reason is above.")
    print("Installing metarl-l2f...", flush=True)
    if not pip_install("--editable", ".[dev]"):
        sys.exit("metarl-l2f did not install; pip's reason is above.")
    # Its pin would replace our MuJoCo with an older one. All else that it needs is installed.
    if not pip_install("--no-deps", METAWORLD):
        sys.exit("Meta-World did not install; pip's reason is above.")


if __name__ == "__main__":
    main()
