"""The parts of a run, opened together: tasks, method and device."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import nn

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.pool import TaskPool, open_pool
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.origin import DataRecord, Origin
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.method import Method
from metarl_l2f.supervised.networks.custom import CustomNetwork
from metarl_l2f.supervised.task_settings import (
    EmbeddingSettings,
    ImageSettings,
    MetaDatasetSettings,
    SinusoidSettings,
    VideoSettings,
)
from metarl_l2f.supervised.tasks.custom import SampledTasks, Sampler
from metarl_l2f.supervised.tasks.embeddings import EmbeddingTasks
from metarl_l2f.supervised.tasks.episodes import Tasks
from metarl_l2f.supervised.tasks.images import ImageTasks
from metarl_l2f.supervised.tasks.meta_dataset import MetaDatasetTasks
from metarl_l2f.supervised.tasks.sinusoid import Sinusoids

# A CPU thread takes as many tasks as have about this many weights and activations.
CHUNK_VALUES = 1_300_000
# By name, since tracking is built on this package.
TRACKERS = {
    "crest": "metarl_l2f.tracking.tasks:ResponseTasks",
    "sdnet": "metarl_l2f.tracking.tasks:BoxTasks",
}


class Custom(NamedTuple):
    """What a user brings from Python."""

    model: nn.Module | None = None
    sampler: Sampler | None = None


BUILT_IN = Custom()


class Setup(NamedTuple):
    config: Config
    tasks: Tasks
    method: Method
    pool: TaskPool
    code: dict[str, str]
    """Hashes of the user's code."""

    def origin(self) -> Origin:
        """Today's code and data. It reads the data."""
        data = self.tasks.data()
        return Origin(code=self.code, data=data.record, notes=tuple(data.notes))

    def chunk_size(self, examples: int) -> int:
        """Tasks with this many examples that a CPU thread takes at once."""
        method = self.method
        return max(1, CHUNK_VALUES // (method.weight_count + examples * method.network.activations))


@contextmanager
def open_setup(
    config: Config, custom: Custom = BUILT_IN, trained: DataRecord | None = None
) -> Iterator[Setup]:
    """`trained` is what the weights have already learned from, which is then never held out."""
    with open_pool(
        config.device, config.workers, config.gpu_tasks, keeps_large_blocks=True
    ) as pool:
        tasks = _choose_tasks(config, custom.sampler, pool.device, trained)
        method = Method(config, tasks.shape, custom.model, tasks.example_inputs)
        sources, code = config.code_sources(), {}
        if isinstance(tasks, SampledTasks):
            sources.append(custom.sampler)
        if isinstance(method.network, CustomNetwork):
            code = method.network.code_hashes()
        yield Setup(config, tasks, method, pool, code_hashes(sources) | code)


def _choose_tasks(
    config: Config, sampler: Sampler | None, device: torch.device, trained: DataRecord | None
) -> Tasks:
    match config.task:
        case SinusoidSettings():
            return Sinusoids(config.task)
        case ImageSettings():
            return ImageTasks(config.task, trained)
        case EmbeddingSettings():
            return EmbeddingTasks(config.task, trained)
        case MetaDatasetSettings():
            return MetaDatasetTasks(config.task, trained)
        case VideoSettings():
            return pkgutil.resolve_name(TRACKERS[config.model.backbone])(
                config.task, device, trained
            )
    if sampler is None:
        raise UserError(
            "task=custom is a sampler given in Python. Pass it as sampler= to "
            "metarl_l2f.train_supervised or metarl_l2f.load_supervised."
        )
    return SampledTasks(sampler)
