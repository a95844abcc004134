"""A small frozen meta-batch, in the package's padded form and in the oracle's plain one."""

from functools import partial

import oracle
import torch
from gymnasium import spaces

from metarl_l2f.adaptation.config import AdaptationSettings
from metarl_l2f.adaptation.inner_loop import InnerLoop
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.chunks import Chunks
from metarl_l2f.rl.objective import Experience, MetaObjective, inner_loss
from metarl_l2f.rl.samples import Samples


class Problem:
    def __init__(self, discrete=False, lengths=(6, 4, 5), **algo):
        torch.manual_seed(0)
        self.discrete, self.lengths = discrete, lengths
        self.settings = AdaptationSettings(**{"inner_rate": 0.3} | algo)
        actions = spaces.Discrete(3) if discrete else spaces.Box(-1, 1, (2,))
        network = PolicySettings(hidden=(3,), activation="tanh")
        self.policy = Policy(network, Spaces(spaces.Box(-1, 1, (2,)), actions))
        self.inner = InnerLoop(self.settings)
        fresh = self.inner.meta_parameters(self.policy.initial_weights())
        self.meta = {name: (w + 0.3 * torch.randn_like(w)).double() for name, w in fresh.items()}

        draws = torch.Generator().manual_seed(1)
        layers = len(self.inner.layers(self.meta))
        embedding = torch.randn(len(lengths), layers, generator=draws).double()
        weights, supports, iterates = self.inner.start(self.meta, embedding), [], []
        for _ in range(self.settings.inner_steps):
            supports.append(self._samples(weights, draws))
            weights = self.inner.step(weights, partial(inner_loss, self.policy, supports[-1]))
            iterates.append(weights)
        self.experience = Experience(embedding, supports, iterates, self._samples(weights, draws))

    def objective(self, device="cpu", move=None):
        move = move or (lambda tensor: tensor.to(device))
        meta, experience = torch.utils._pytree.tree_map(move, (self.meta, self.experience))
        chunks = Chunks(torch.device(device), threads=2)
        return MetaObjective(self.policy, self.inner, meta, experience, chunks)

    def oracle(self):
        def plain(samples, task):
            real = slice(self.lengths[task])
            actions = samples.actions[task, real]
            actions = actions[:, 0] if self.discrete else actions
            return oracle.Batch(samples.inputs[task, real], actions, samples.advantages[task, real])

        embedding, supports, _, query = self.experience
        tasks = [
            oracle.Task(embedding[task], [plain(s, task) for s in supports], plain(query, task))
            for task in range(len(self.lengths))
        ]
        return oracle.Oracle(self.meta, tasks, self.settings.inner_rate, self.settings.first_order)

    def _samples(self, weights, draws):
        lengths = torch.tensor(self.lengths)[:, None]
        mask = (torch.arange(max(self.lengths)) < lengths).double()

        def noise(*shape):
            return torch.randn(*mask.shape, *shape, generator=draws).double()

        inputs = noise(2)
        distribution = self.policy(weights, inputs)
        actions = distribution.sample(noise(3 if self.discrete else 2))
        return Samples(inputs, actions, distribution.log_prob(actions), noise(), mask / lengths)
