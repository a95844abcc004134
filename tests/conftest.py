import json
import os
import sys
from typing import NamedTuple

import pytest
import torch
from hypothesis import settings
from joblib.externals.loky import reusable_executor

from metarl_l2f.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # the tests themselves run in parallel


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("cuda") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU"))
        if item.get_closest_marker("slurm") and not os.environ.get("METARL_L2F_SLURM"):
            item.add_marker(pytest.mark.skip(reason="needs tests/slurm/start.sh"))


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    """The person who runs the tests keeps neither their trust markers nor their image caches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="module", autouse=True)
def _no_idle_workers():
    """joblib keeps a study's processes for minutes, and other tests count processes."""
    yield
    if reusable_executor._executor:
        reusable_executor._executor.shutdown(kill_workers=True)


class Output(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Run a command in this process. An exception that escapes would be a user's traceback."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Output(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """The folder of a tiny ResNet with random weights, as transformers saves one."""
    from transformers import ResNetConfig, ResNetModel

    folder = tmp_path_factory.mktemp("backbone")
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16, 16], "depths": [1, 1, 1]}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        ResNetModel(ResNetConfig(layer_type="basic", **sizes)).save_pretrained(folder)
    moments = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
    (folder / "preprocessor_config.json").write_text(json.dumps(moments))
    return folder
