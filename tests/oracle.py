"""Every RL method the slow way: float64, one task at a time, no padding, explicit matrices.

It shares no code with the package, only the names and order of the meta-parameters.
"""

from typing import NamedTuple

import torch
from torch.distributions import Categorical, Independent, Normal, kl_divergence


class Batch(NamedTuple):
    inputs: torch.Tensor
    actions: torch.Tensor
    advantages: torch.Tensor


class Task(NamedTuple):
    embedding: torch.Tensor
    batches: list[Batch]
    """L2F's probe if there is one, then one for each step, then the adapted policy's."""
    episodes: list[torch.Tensor]
    """For MMAML, each episode's [time, feature] real steps."""
    credit: float
    later_embedding: torch.Tensor | None
    lead: float | None


class Oracle:
    """For a tanh network with one hidden layer, at the first iteration."""

    def __init__(self, meta, tasks, algo):
        self.shapes = {name: value.shape for name, value in meta.items()}
        self.theta = torch.cat([value.flatten() for value in meta.values()])
        self.tasks, self.algo, self.old, self.slopes = tasks, algo, {}, {}
        for task in tasks:
            self.old[id(task)] = [outputs.detach() for outputs in self.outputs(self.theta, task)]

    def samplers(self, theta, task):
        """For each batch, the weights that sample it."""
        theta = theta if theta.requires_grad else theta.clone().requires_grad_()
        meta, start = {}, 0
        for name, shape in self.shapes.items():
            meta[name] = theta[start : start + shape.numel()].reshape(shape)
            start += shape.numel()
        initial, fixed = part(meta, "initial."), part(meta, "fixed.")
        if self.algo.warp:
            fixed["warp"] = meta["warp.hidden1"]
        weights = self.attenuated(part(meta, "attenuator."), initial, task.embedding)
        found = [fixed | (weights if self.algo.attenuation == "static" else initial)]
        if self.algo.modulation:
            fixed = fixed | {"scale": scale(part(meta, "encoder."), task.episodes)}
        if len(task.batches) > self.algo.inner_steps + 1:
            found.append(fixed | weights)

        for step in range(self.algo.inner_steps):
            index = len(found) - 1
            batch = task.batches[index]
            if step and self.algo.every_step:
                weights = self.attenuated(part(meta, "attenuator."), weights, task.later_embedding)
            policy = self.distribution(network(fixed | weights, batch.inputs))
            scores = policy.log_prob(batch.actions)
            if self.algo.outer == "promp" or self.algo.importance_weights:
                known = self.old.get(id(task))
                old = known[index] if known else network(found[index], batch.inputs)
                ratios = (scores - self.distribution(old).log_prob(batch.actions).detach()).exp()
                is_capped = (ratios > 1) & self.algo.importance_weights
                scores = torch.where(is_capped, 1 + ratios.log(), ratios)
            elif self.algo.replay == "noise":
                outputs = network(fixed | weights, batch.inputs)
                if (id(task), step) not in self.slopes:  # at the parameters that sampled
                    sampled = self.distribution(outputs).log_prob(batch.actions).sum()
                    self.slopes[id(task), step] = torch.autograd.grad(
                        sampled, outputs, retain_graph=True
                    )[0]
                scores = (self.slopes[id(task), step] * outputs).sum(1)
            gradients = torch.autograd.grad(
                -(batch.advantages * scores).mean(),
                list(weights.values()),
                create_graph=not self.algo.first_order,
                retain_graph=True,
            )
            for name, gradient in zip(initial, gradients, strict=True):
                rate = meta.get(f"rates.{name}", self.algo.inner_rate)
                rate = rate[step] if self.algo.learned_rates == "layer" else rate
                if self.algo.module:  # the documented example
                    gradient = gradient * 2 * torch.sigmoid(meta[f"rule.{name}"])
                weights = weights | {name: weights[name] - rate * gradient}
            found.append(fixed | weights)
        return found

    def attenuated(self, own, weights, embedding):
        def linear(layer, x):
            return own[f"{layer}.weight"] @ x + own[f"{layer}.bias"]

        if self.algo.attenuation == "none":
            return weights
        if self.algo.attenuation == "task":
            hidden = torch.relu(linear("hidden", embedding))
        logits = own["logits"] if self.algo.attenuation == "static" else linear("output", hidden)
        gamma = torch.sigmoid(logits) * (2 if self.algo.transform == "centred" else 1)
        found = {name: gamma[index] * weights[name] for index, name in enumerate(weights)}
        for layer in ("hidden1", "output") if self.algo.per_unit else ():
            units = torch.diag(2 * torch.sigmoid(linear(f"units.{layer}.weight", hidden)))
            for name in (f"{layer}.weight", f"{layer}.bias"):
                found[name] = units @ found[name]
        return found if self.algo.attenuate_std else found | {"log_std": weights["log_std"]}

    def outputs(self, theta, task):
        pairs = zip(self.samplers(theta, task), task.batches, strict=True)
        return [network(weights, batch.inputs) for weights, batch in pairs]

    def distribution(self, outputs):
        if not any(name.endswith(".log_std") for name in self.shapes):
            return Categorical(logits=outputs)
        mean, log_std = outputs.chunk(2, dim=1)
        return Independent(Normal(mean, log_std.exp()), 1)

    def loss_and_kl(self, theta):
        algo, loss, kl = self.algo, 0, 0
        scored = algo.inner_steps if algo.multi_step_iterations else 1
        for task in self.tasks:
            old = list(map(self.distribution, self.old[id(task)]))
            new = list(map(self.distribution, self.outputs(theta, task)))
            for index in range(-scored, 0):
                _, actions, advantages = task.batches[index]
                ratio = (new[index].log_prob(actions) - old[index].log_prob(actions)).exp()
                gains = advantages * ratio
                if algo.outer == "promp":
                    gains = torch.minimum(gains, advantages * ratio.clamp(0.7, 1.3))
                loss = loss - gains.mean() / scored
            *earlier, last = (kl_divergence(*pair).mean() for pair in zip(old, new, strict=True))
            kl = kl + last + algo.limit_unadapted * sum(earlier)
            if algo.contrast:
                _, actions, advantages = task.batches[0]
                ratio = (new[0].log_prob(actions) - old[0].log_prob(actions)).exp()
                loss = loss - algo.contrast * task.lead * (advantages * ratio).mean()
                kl = kl + earlier[0]
            if algo.outer == "promp":
                loss = loss + 5e-4 * sum(earlier)
            if algo.outer == "emaml":
                for policy, batch in zip(new, task.batches[:-1], strict=False):
                    loss = loss - task.credit * policy.log_prob(batch.actions).mean()
        return loss / len(self.tasks), kl / len(self.tasks)

    def gradient(self):
        return torch.autograd.functional.jacobian(lambda x: self.loss_and_kl(x)[0], self.theta)

    def fisher(self):
        """ΣJᵀFJ, with J a limited policy's Jacobian and F the KL's Hessian in its outputs."""
        total = 0
        for task in self.tasks:
            limited = [0, -1] if self.algo.contrast else [-1]
            for index in range(len(task.batches)) if self.algo.limit_unadapted else limited:
                old = self.old[id(task)][index]

                def kl(outputs, old=old):
                    new = self.distribution(outputs.view_as(old))
                    return kl_divergence(self.distribution(old), new).mean()

                def outputs(theta, task=task, index=index):
                    return self.outputs(theta, task)[index].flatten()

                jacobian = torch.autograd.functional.jacobian(outputs, self.theta)
                hessian = torch.autograd.functional.hessian(kl, old.flatten())
                total = total + jacobian.T @ hessian @ jacobian
        return total / len(self.tasks)

    def step(self, matrix, max_kl, damping):
        """The new parameters, from an exact solve and a backtracking line search."""
        matrix = matrix + damping * torch.eye(len(self.theta), dtype=torch.float64)
        direction = torch.linalg.solve(matrix, self.gradient())
        full = direction * torch.sqrt(2 * max_kl / (direction @ matrix @ direction))
        before, _ = self.loss_and_kl(self.theta)
        for backtracks in range(15):
            candidate = self.theta - 0.8**backtracks * full
            loss, kl = self.loss_and_kl(candidate)
            if loss < before and kl <= max_kl:
                return candidate
        return self.theta

    def adam_steps(self, rate, epochs):
        theta = self.theta.clone().requires_grad_()
        adam = torch.optim.Adam([theta], rate)
        for _ in range(epochs):
            adam.zero_grad()
            self.loss_and_kl(theta)[0].backward()
            adam.step()
        return theta.detach()


def part(meta, prefix):
    return {name[len(prefix) :]: value for name, value in meta.items() if name.startswith(prefix)}


def network(weights, inputs):
    """[sample, output]: logits, or means followed by log standard deviations."""
    first = weights["hidden1.weight"]
    if "context" in weights:
        inputs = torch.cat([inputs, weights["context"].expand(len(inputs), -1)], dim=1)
        first = torch.cat([first, weights["context.weight"]], dim=1)
    hidden = torch.tanh(weights.get("scale", 1) * (inputs @ first.T + weights["hidden1.bias"]))
    if "warp" in weights:
        hidden = hidden @ weights["warp"].T
    outputs = hidden @ weights["output.weight"].T + weights["output.bias"]
    if "log_std" not in weights:
        return outputs
    return torch.cat([outputs, weights["log_std"].expand_as(outputs)], dim=1)


def scale(encoder, episodes):
    """MMAML's factors, with torch's own GRU on one unpadded episode at a time."""

    def linear(layer, x):
        return encoder[f"{layer}.weight"] @ x + encoder[f"{layer}.bias"]

    weights = {f"{name}_l0": value for name, value in part(encoder, "gru.").items()}
    gru = torch.nn.GRU(weights["weight_ih_l0"].shape[1], 64, dtype=torch.float64)
    codes = []
    for episode in episodes:
        _, (final,) = torch.func.functional_call(gru, weights, episode)
        codes.append(linear("episode2", linear("episode1", final).relu()).relu())
    code = linear("task2", linear("task1", sum(codes) / len(codes)).relu()).relu()
    return 1 + linear("scale.hidden1", code)
