"""The networks and methods written the slow way: a task at a time, straight from their formulas."""

import torch
from torch.nn import functional as F


def batch_norm(x, p, name, reference=None):
    axes = [0, *range(2, x.ndim)]
    seen = x[:reference]
    mean = seen.mean(axes, keepdim=True)
    variance = ((seen - mean) ** 2).mean(axes, keepdim=True)
    shape = [1, -1] + [1] * (x.ndim - 2)
    scaled = (x - mean) / (variance + 1e-5).sqrt() * p[f"{name}.scale"].view(shape)
    return scaled + p[f"{name}.shift"].view(shape)


def modulate(x, p, block):
    if "code" not in p:
        return x
    both = F.linear(p["code"], p[f"modulation{block}.weight"], p[f"modulation{block}.bias"])
    gain, shift = both.view(2, -1, *[1] * (x.ndim - 2))
    return (1 + gain) * x + shift


def mlp(p, x, reference=None):
    x = x.flatten(1)
    for block in (1, 2):
        x = F.linear(x, p[f"linear{block}.weight"], p[f"linear{block}.bias"])
        if f"norm{block}.scale" in p:
            x = batch_norm(x, p, f"norm{block}", reference)
        x = modulate(x, p, block).relu()
        if f"warp{block}" in p:
            x = F.linear(x, p[f"warp{block}"])
    return x


def conv4(p, x, reference=None):
    for block in (1, 2, 3, 4):
        x = F.conv2d(x, p[f"conv{block}.weight"], padding=1)
        x = modulate(batch_norm(x, p, f"norm{block}", reference), p, block)
        x = F.max_pool2d(F.leaky_relu(x, 0.01), 2)
        if f"warp{block}" in p:
            x = F.conv2d(x, p[f"warp{block}"], padding=1)
    return x.flatten(1)


def conv4_strided(p, x, reference=None):
    for block in (1, 2, 3, 4):
        x = F.conv2d(x, p[f"conv{block}.weight"], stride=2, padding=1)
        x = batch_norm(x, p, f"norm{block}", reference).relu()
    return x.mean((2, 3))


def resnet12(p, x, reference=None):
    def unit(x, conv, norm, padding=1):
        return batch_norm(F.conv2d(x, p[f"{conv}.weight"], padding=padding), p, norm, reference)

    for block in (1, 2, 3, 4):
        a = unit(x, f"conv{block}a", f"norm{block}a").relu()
        b = unit(a, f"conv{block}b", f"norm{block}b").relu()
        c = unit(b, f"conv{block}c", f"norm{block}c")
        x = (c + unit(x, f"shortcut{block}", f"shortcut_norm{block}", padding=0)).relu()
        if block < 4:
            x = F.max_pool2d(x, 2, padding=1 if block == 3 else 0)
    return x.mean((2, 3))


def part(meta, prefix):
    return {name[len(prefix) :]: v for name, v in meta.items() if name.startswith(prefix)}


def loss(p, x, y):
    outputs = F.linear((mlp if x.ndim == 2 else conv4)(p, x), p["head.weight"], p["head.bias"])
    return F.mse_loss(outputs, y) if y.is_floating_point() else F.cross_entropy(outputs, y)


def slopes(weights, fixed, x, y):
    values = torch.autograd.grad(
        loss(fixed | weights, x, y), [*weights.values()], create_graph=True
    )
    return dict(zip(weights, values, strict=True))


def start(meta, algo, mean_square, fixed, x, y):
    theta, phi = part(meta, "initial."), part(meta, "attenuator.")
    if algo.attenuation == "none":
        return theta
    if algo.attenuation == "static":
        if "logits" in phi:
            phi = dict(zip(theta, phi["logits"].expand(len(theta)), strict=True))
        return {name: (1 + phi[name]) * w for name, w in theta.items()}
    gradients = [g.detach() for g in slopes(theta, fixed, x, y).values()]
    only_softmax = algo.adapted == "head" and not y.is_floating_point()
    u = torch.stack([(g**2).mean().sqrt() if only_softmax else g.mean() for g in gradients])
    if algo.normalise_embedding:
        u = (u / mean_square.sqrt()).clamp(-5, 5)
    hidden = F.linear(u, phi["hidden.weight"], phi["hidden.bias"]).relu()
    logits = F.linear(hidden, phi["output.weight"], phi["output.bias"])
    gamma = logits.sigmoid() if algo.transform == "sigmoid" else 1 + logits
    beta = 0 * gamma
    if algo.transform == "affine":
        beta = F.linear(hidden, phi["shift.weight"], phi["shift.bias"])
    return {name: g * w + b for (name, w), g, b in zip(theta.items(), gamma, beta, strict=True)}


def meta_gradient(toy, algo, episodes, shares, code=None):
    """Summed over tasks. `shares` weigh the query loss after each step. `code` is MMAML's."""
    meta = {name: value.clone().requires_grad_() for name, value in toy.meta.items()}
    total = {name: torch.zeros_like(value) for name, value in meta.items()}

    def fixed_at(k):
        per_step = {name: values[k] for name, values in part(meta, "per_step.").items()}
        encoded = {"code": code(meta, x, y)} if code else {}
        return part(meta, "fixed.") | part(meta, "warp.") | per_step | encoded

    def stepped(weights, k):
        new = {}
        for name, slope in slopes(weights, fixed_at(k), x, y).items():
            rate = meta.get(f"rates.{name}", algo.inner_rate)
            rate = rate[k] if algo.learned_rates == "layer" else rate
            slope = slope.clamp(-algo.inner_clip, algo.inner_clip) if algo.inner_clip else slope
            new[name] = weights[name] - rate * (slope.detach() if algo.first_order else slope)
        return new

    def add(objective, names):
        found = torch.autograd.grad(objective, [meta[n] for n in names], materialize_grads=True)
        for name, gradient in zip(names, found, strict=True):
            total[name] += gradient

    for x, y, query_x, query_y in zip(*episodes[:4], strict=True):
        weights, maml, warp = (
            start(meta, algo, toy.state["embedding_mean_square"], fixed_at(0), x, y),
            0,
            0,
        )
        for k, share in enumerate(shares):
            given = {name: w.detach().requires_grad_() for name, w in weights.items()}
            warp += loss(fixed_at(k) | stepped(given, k), query_x, query_y)
            weights = stepped(weights, k)
            maml += share * loss(fixed_at(k) | weights, query_x, query_y)
        add(maml, [name for name in meta if not name.startswith("warp.")])
        if algo.warp:
            add(warp, [name for name in meta if name.startswith("warp.")])
    return total
