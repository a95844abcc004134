"""Cutting a batch of episodes into the chunks that a thread takes."""

from metarl_l2f.pool import TaskPool

# Activations of about this many samples stay near a core's cache.
CHUNK_SAMPLES = 2048


class Chunks(TaskPool):
    def cut(self, tasks: int, samples_per_task: int, samples: int = CHUNK_SAMPLES) -> list[slice]:
        return self.slices(tasks, samples // samples_per_task)
