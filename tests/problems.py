"""A small frozen meta-batch, in the package's padded form and in the oracle's plain one."""

import oracle
import torch
from gymnasium import spaces
from torch.utils._pytree import tree_map_only

from metarl_l2f.common.pool import TaskPool
from metarl_l2f.common.tensors import flattened, replaced
from metarl_l2f.envs.family import FamilyInfo
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.algorithm import Context
from metarl_l2f.rl.algorithms.maml.batches import Batch, MetaBatch
from metarl_l2f.rl.algorithms.maml.objective import MetaObjective
from metarl_l2f.rl.algorithms.maml.variant import build_variant
from metarl_l2f.rl.config import Config

EPISODE_LENGTHS = (3, 1)


class Problem:
    def __init__(self, discrete=False, lengths=(6, 4, 5), **algo):
        torch.manual_seed(0)
        self.discrete, self.lengths = discrete, lengths
        algo = {"inner_rate": 0.3, "context_size": 2} | algo
        config = Config.parse({"algo": algo, "policy": {"hidden": [3], "activation": "tanh"}})
        actions = spaces.Discrete(3) if discrete else spaces.Box(-1, 1, (2,))
        env = FamilyInfo(Spaces(spaces.Box(-1, 1, (2,)), actions), 3, None, 1)
        self.settings = config.algo
        variant = build_variant(Context(config, env, None, None))
        self.model, self._probe, self._loss = variant.model, variant.probe, variant.outer_loss
        fresh = self.model.initial_meta()
        # The encoder's layers are wide, and as much noise would saturate everything after them.
        noisy = {
            name: (w + (0.03 if "encoder" in name else 0.3) * torch.randn_like(w)).double()
            for name, w in flattened(fresh).items()
        }
        self._draws = torch.Generator().manual_seed(1)
        self.sampled = self._sample(replaced(fresh, noisy))

    @property
    def meta(self):
        return self.sampled.meta

    def move(self, device):
        self.sampled = tree_map_only(torch.Tensor, lambda x: x.to(device), self.sampled)

    def objective(self, device="cpu", hessian_fraction=None):
        self.move(device)
        pool = TaskPool(torch.device(device), threads=2)
        return MetaObjective(self._loss, self.sampled, pool, hessian_fraction)

    def oracle(self):
        features, batches = self.sampled.features, self.sampled.batches

        def plain(samples, task):
            real = slice(self.lengths[task])
            actions = samples.actions[task, real]
            actions = actions[:, 0] if self.discrete else actions
            return oracle.Batch(samples.inputs[task, real], actions, samples.advantages[task, real])

        def episodes(task):
            lengths = EPISODE_LENGTHS if self.settings.modulation else ()
            return [features["episodes"][task, i, :length, :-1] for i, length in enumerate(lengths)]

        tasks = [
            oracle.Task(
                features["embedding"][task],
                [plain(batch, task) for batch in batches],
                episodes(task),
                features["credit"][task] if "credit" in features else 0,
                *(
                    features[key][task] if key in features else None
                    for key in ("embedding1", "lead")
                ),
            )
            for task in range(len(self.lengths))
        ]
        return oracle.Oracle(flattened(self.meta), tasks, self.settings)

    def _sample(self, meta):
        model = self.model
        features = {"embedding": self._noise(model.embedding_size(meta["initial"]))}
        if self.settings.modulation:
            real = (torch.arange(3) < torch.tensor(EPISODE_LENGTHS)[:, None])[..., None]
            points = self._noise(2, 3, 6)
            points[..., -1] = 1
            features["episodes"] = points * real
        if self.settings.every_step:
            features["embedding1"] = self._noise(features["embedding"].shape[1])
        weights, iterates = model.start(meta, features), []
        batches = [self._samples(model.unadapted(meta, features))]
        if self._probe:
            batches.append(self._samples(weights))
        for step in range(self.settings.inner_steps):
            weights = model.before_step(meta, weights, features, step)
            batches[-1] = model.for_replay(weights, batches[-1])
            weights = model.step(meta, weights, batches[-1], step)
            iterates.append(weights)
            batches.append(self._samples(weights))
        if self.settings.outer == "emaml":
            features["credit"] = self._noise()
        if self.settings.contrast:
            features["lead"] = self._noise()
        return MetaBatch(meta, 1, features, batches, iterates)

    def _noise(self, *shape):
        return torch.randn(len(self.lengths), *shape, generator=self._draws).double()

    def _samples(self, weights):
        lengths, longest = torch.tensor(self.lengths)[:, None], max(self.lengths)
        mask = (torch.arange(longest) < lengths).double()
        inputs = self._noise(longest, 2)
        distribution = self.model.distribution(weights, inputs)
        actions = distribution.sample(self._noise(longest, 3 if self.discrete else 2))
        log_probs = distribution.log_prob(actions)
        advantages = self._noise(longest)
        return Batch(inputs, actions, log_probs, advantages, advantages, mask / lengths)
