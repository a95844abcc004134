"""A small frozen meta-batch, in the package's padded form and in the oracle's plain one."""

import oracle
import torch
from gymnasium import spaces
from torch.utils._pytree import tree_map_only

from metarl_l2f.adaptation.inner_loop import section
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.rl.algo_config import AlgoSettings
from metarl_l2f.rl.chunks import Chunks
from metarl_l2f.rl.config import PrompSettings
from metarl_l2f.rl.experience import Experience
from metarl_l2f.rl.method import Evidence, Method
from metarl_l2f.rl.objective import MetaObjective
from metarl_l2f.rl.outer_loss import OuterLoss
from metarl_l2f.rl.samples import Samples

EPISODE_LENGTHS = (3, 1)


class Problem:
    def __init__(self, discrete=False, lengths=(6, 4, 5), **algo):
        torch.manual_seed(0)
        self.discrete, self.lengths = discrete, lengths
        self.settings = AlgoSettings(**{"inner_rate": 0.3, "context_size": 2} | algo)
        actions = spaces.Discrete(3) if discrete else spaces.Box(-1, 1, (2,))
        network = PolicySettings(hidden=(3,), activation="tanh")
        self.method = Method(self.settings, network, Spaces(spaces.Box(-1, 1, (2,)), actions))
        fresh = self.method.initial_meta()
        # The encoder's layers are wide, and as much noise would saturate everything after them.
        self.meta = {
            name: (w + (0.03 if "encoder" in name else 0.3) * torch.randn_like(w)).double()
            for name, w in fresh.items()
        }
        self._draws = torch.Generator().manual_seed(1)
        self.experience = self._sample()

    def move(self, device):
        moved = tree_map_only(torch.Tensor, lambda x: x.to(device), (self.meta, self.experience))
        self.meta, self.experience = moved

    def objective(self, device="cpu"):
        self.move(device)
        loss = OuterLoss(self.method, PrompSettings(), iteration=1)
        chunks = Chunks(torch.device(device), threads=2)
        return MetaObjective(self.method, loss, self.meta, self.experience, chunks)

    def oracle(self):
        evidence, batches, _, credit = self.experience

        def plain(samples, task):
            real = slice(self.lengths[task])
            actions = samples.actions[task, real]
            actions = actions[:, 0] if self.discrete else actions
            return oracle.Batch(samples.inputs[task, real], actions, samples.advantages[task, real])

        def episodes(task):
            lengths = EPISODE_LENGTHS if self.settings.modulation else ()
            return [evidence.episodes[task, i, :length, :-1] for i, length in enumerate(lengths)]

        tasks = [
            oracle.Task(
                evidence.embedding[task],
                [plain(batch, task) for batch in batches],
                episodes(task),
                0 if credit is None else credit[task],
            )
            for task in range(len(self.lengths))
        ]
        return oracle.Oracle(self.meta, tasks, self.settings)

    def _sample(self):
        method, meta = self.method, self.meta
        evidence = Evidence(self._noise(method.embedding_size(section(meta, "initial."))))
        if self.settings.modulation:
            real = (torch.arange(3) < torch.tensor(EPISODE_LENGTHS)[:, None])[..., None]
            points = self._noise(2, 3, 6)
            points[..., -1] = 1
            evidence = evidence._replace(episodes=points * real)
        weights, iterates = method.start(meta, evidence), []
        batches = [self._samples(method.unadapted(meta, evidence))]
        if method.probes:
            batches.append(self._samples(weights))
        for step in range(self.settings.inner_steps):
            batches[-1] = method.with_fixed_noise(weights, batches[-1])
            weights = method.step(meta, weights, batches[-1], step)
            iterates.append(weights)
            batches.append(self._samples(weights))
        credit = self._noise() if self.settings.outer == "emaml" else None
        return Experience(evidence, batches, iterates, credit)

    def _noise(self, *shape):
        return torch.randn(len(self.lengths), *shape, generator=self._draws).double()

    def _samples(self, weights):
        lengths, longest = torch.tensor(self.lengths)[:, None], max(self.lengths)
        mask = (torch.arange(longest) < lengths).double()
        inputs = self._noise(longest, 2)
        distribution = self.method.distribution(weights, inputs)
        actions = distribution.sample(self._noise(longest, 3 if self.discrete else 2))
        log_probs = distribution.log_prob(actions)
        return Samples(inputs, actions, log_probs, self._noise(longest), mask / lengths)
