"""Train the package's U-Net with torch, on a CPU."""

import math
import time

import numpy as np
import torch

from morphosphere.segmentation.heads.network import (
    DEPTHS,
    Operations,
    convolve,
    run_network,
    windows_of,
)

_DETAIL = 16
_WARM_UP, _MOMENTUM, _DECAY = 40, 0.9, 0.02


class _Convolution(torch.autograd.Function):
    """By matrix products, which on one CPU thread are faster than torch's own."""

    @staticmethod
    def forward(context, field, weights):
        context.save_for_backward(field, weights)
        return torch.from_numpy(convolve(field.detach().numpy(), weights.detach().numpy()))

    @staticmethod
    def backward(context, outer):
        field, weights = (one.detach().numpy() for one in context.saved_tensors)
        outer, (*_, channels, outputs) = outer.numpy(), weights.shape
        backwards = weights[::-1, ::-1, ::-1].swapaxes(3, 4)
        on_field = convolve(outer, backwards) if context.needs_input_grad[0] else None
        padded = np.pad(outer.reshape(len(outer), -1, outputs), ((1, 1), (0, 0), (0, 0)))
        slopes = sum(plane.T @ padded[k : k + 3] for k, plane in enumerate(windows_of(field)))
        on_weights = slopes[::-1].reshape(3, 3, 3, channels, outputs).copy()
        return None if on_field is None else torch.from_numpy(on_field), torch.from_numpy(
            on_weights
        )


_TORCH = Operations(_Convolution.apply, torch.relu_)


def first_weights(widths, hints, outputs, seed):
    """He's random weights, made smaller where a layer's result is added to another."""
    layers = {"first": ((3, 3, 3, 8), widths[0], 1.0)}
    if hints:
        layers["hints"] = ((hints,), widths[0], 1.0)
    for level, (width, (down, up)) in enumerate(zip(widths, DEPTHS, strict=True)):
        if level:
            layers[f"shrink{level}"] = ((8 * widths[level - 1],), width, 1.0)
            layers[f"grow{level - 1}"] = ((width,), 8 * widths[level - 1], 0.5)
        for name, times in ((f"down{level}", down), (f"up{level}", up)):
            layers |= {f"{name}.{k}": ((3, 3, 3, width), width, 0.4) for k in range(times)}
    layers["grow"] = ((widths[0],), 8 * _DETAIL, 0.7)
    layers["detail"] = ((3, 3, 3, 1), _DETAIL, 0.5)
    layers["mix"] = ((_DETAIL,), _DETAIL, 1.0)
    layers["last"] = ((_DETAIL,), outputs, 0.2)
    rng, weights = np.random.default_rng(seed), {}
    for name, (inputs, width, gain) in layers.items():
        spread = gain * math.sqrt(2 / math.prod(inputs))
        if name.startswith("grow"):
            # Equal weights for a block's eight voxels start the network without a chequerboard.
            weights[name] = np.tile(rng.normal(0, spread, (*inputs, width // 8)), 8)
        else:
            weights[name] = rng.normal(0, spread, (*inputs, width))
        if name != "detail":
            weights[f"{name}.bias"] = np.zeros(width)
    return {name: values.astype(np.float32) for name, values in weights.items()}


def outputs_of(weights, image, hints=None):
    hints = None if hints is None else torch.from_numpy(hints)
    return run_network(weights, torch.from_numpy(image), hints, _TORCH)


def train(weights, loss_at, rates):
    """Take a step at each of ``rates``, on ``loss_at(weights, step)``. Returns the new weights.

    The wide layers follow Muon (Jordan et al., 2024), which needs about half of Adam's steps.
    """
    torch.set_flush_denormal(True)
    own = {name: torch.tensor(values, requires_grad=True) for name, values in weights.items()}
    wide = {one: torch.zeros_like(one) for one in own.values() if one.numel() > 2000}
    adam = torch.optim.Adam([one for one in own.values() if one not in wide], betas=(0.9, 0.98))
    started, losses = time.process_time(), []
    for step, rate in enumerate(rates):
        loss = loss_at(own, step)
        gradients = torch.autograd.grad(loss, list(own.values()), materialize_grads=True)
        for one, gradient in zip(own.values(), gradients, strict=True):
            one.grad = gradient.contiguous()
        torch.nn.utils.clip_grad_norm_(own.values(), 1.0)
        rate *= min(1, (step + 1) / _WARM_UP)
        adam.param_groups[0]["lr"] = 2 * rate
        adam.step()
        with torch.no_grad():
            for one, momentum in wide.items():
                momentum.lerp_(one.grad, 1 - _MOMENTUM)
                one.mul_(1 - rate * _DECAY)
                one.sub_(_orthogonal(one.grad.lerp(momentum, _MOMENTUM)), alpha=rate)
        losses.append(loss.item())
        if (step + 1) % 100 == 0:
            seconds = time.process_time() - started
            print(
                f"step {step + 1}: loss {np.mean(losses[-100:]):.4f}, {seconds:.0f} s", flush=True
            )
    return {name: one.detach().numpy() for name, one in own.items()}


def _orthogonal(update):
    """The update with its singular values made nearly equal, and entries of about 0.2."""
    matrix = update.reshape(-1, update.shape[-1])
    tall = matrix.shape[0] > matrix.shape[1]
    matrix = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return (matrix.T if tall else matrix).reshape(update.shape) * 0.2 * math.sqrt(max(matrix.shape))
