"""MAML-TRPO and L2F the slow way: float64, one task at a time, no padding, explicit matrices.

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
    supports: list[Batch]
    query: Batch


class Oracle:
    """For a tanh network with one hidden layer."""

    def __init__(self, meta, tasks, rate, first_order=False):
        self.shapes = {name: value.shape for name, value in meta.items()}
        self.theta = torch.cat([value.flatten() for value in meta.values()])
        self.tasks, self.rate, self.first_order = tasks, rate, first_order
        self.old = [self.outputs(self.theta, task).detach() for task in tasks]

    def adapted(self, theta, task):
        theta = theta if theta.requires_grad else theta.clone().requires_grad_()
        meta, start = {}, 0
        for name, shape in self.shapes.items():
            meta[name] = theta[start : start + shape.numel()].reshape(shape)
            start += shape.numel()
        layers = [name for name in meta if name.startswith("initial.")]
        gamma = torch.ones(len(layers), dtype=torch.float64)
        if "attenuator.logits" in meta:
            gamma = torch.sigmoid(meta["attenuator.logits"])
        if "attenuator.hidden.weight" in meta:
            w1, b1, w2, b2 = (value for name, value in meta.items() if name not in layers)
            gamma = torch.sigmoid(w2 @ torch.relu(w1 @ task.embedding + b1) + b2)
        weights = [gamma[index] * meta[name] for index, name in enumerate(layers)]
        for batch in task.supports:
            log_probs = self.distribution(network(weights, batch.inputs)).log_prob(batch.actions)
            loss = -(batch.advantages * log_probs).mean()
            gradients = torch.autograd.grad(
                loss, weights, create_graph=not self.first_order, retain_graph=True
            )
            weights = [w - self.rate * g for w, g in zip(weights, gradients, strict=True)]
        return weights

    def outputs(self, theta, task):
        return network(self.adapted(theta, task), task.query.inputs)

    def distribution(self, outputs):
        if "initial.log_std" not in self.shapes:
            return Categorical(logits=outputs)
        mean, log_std = outputs.chunk(2, dim=1)
        return Independent(Normal(mean, log_std.exp()), 1)

    def loss_and_kl(self, theta):
        loss = kl = 0
        for task, old_outputs in zip(self.tasks, self.old, strict=True):
            old, new = self.distribution(old_outputs), self.distribution(self.outputs(theta, task))
            ratio = (new.log_prob(task.query.actions) - old.log_prob(task.query.actions)).exp()
            loss = loss - (task.query.advantages * ratio).mean() / len(self.tasks)
            kl = kl + kl_divergence(old, new).mean() / len(self.tasks)
        return loss, kl

    def gradient(self):
        return torch.autograd.functional.jacobian(lambda x: self.loss_and_kl(x)[0], self.theta)

    def fisher(self):
        """JᵀFJ, with J the adapted policy's Jacobian and F the KL's Hessian in its outputs."""
        total = 0
        for task, old in zip(self.tasks, self.old, strict=True):

            def kl(outputs, old=old):
                new = self.distribution(outputs.view_as(old))
                return kl_divergence(self.distribution(old), new).mean()

            jacobian = torch.autograd.functional.jacobian(
                lambda theta, task=task: self.outputs(theta, task).flatten(), self.theta
            )
            hessian = torch.autograd.functional.hessian(kl, old.flatten())
            total = total + jacobian.T @ hessian @ jacobian
        return total / len(self.tasks)

    def step(self, max_kl, damping):
        """The new parameters, from an exact solve and a backtracking line search."""
        matrix = self.fisher() + damping * torch.eye(len(self.theta), dtype=torch.float64)
        direction = torch.linalg.solve(matrix, self.gradient())
        full = direction * torch.sqrt(2 * max_kl / (direction @ matrix @ direction))
        before, _ = self.loss_and_kl(self.theta)
        for backtracks in range(15):
            candidate = self.theta - 0.8**backtracks * full
            loss, kl = self.loss_and_kl(candidate)
            if loss < before and kl <= max_kl:
                return candidate
        return self.theta


def network(weights, inputs):
    """[sample, output]: logits, or means followed by log standard deviations."""
    w1, b1, w2, b2, *log_std = weights
    outputs = torch.tanh(inputs @ w1.T + b1) @ w2.T + b2
    return torch.cat([outputs, log_std[0].expand_as(outputs)], dim=1) if log_std else outputs
