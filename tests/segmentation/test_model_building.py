"""The hand-written gradients with which the built-in model is trained."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

from morphosphere.segmentation.heads.layout import CLASSES
from morphosphere.segmentation.heads.network import Operations, run_network


@pytest.fixture
def building(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "model_building")
    return import_module("build").hemispheres


def torchs_convolution(field, weights):
    kernel = weights.permute(4, 3, 0, 1, 2)
    return torch.conv3d(field.permute(3, 0, 1, 2), kernel, padding=1).permute(1, 2, 3, 0)


def test_the_loss_and_its_gradient_are_torchs(building, rng):
    arrays = building.first_weights((4, 6, 8), 2, CLASSES, seed=0)
    weights = {name: torch.tensor(own, requires_grad=True) for name, own in arrays.items()}
    image, hints = (rng.standard_normal(s, np.float32) for s in ((8, 16, 8), (4, 8, 4, 2)))
    truth = rng.dirichlet(np.full(CLASSES, 0.2), image.shape).astype(np.float32)
    found = building._loss(weights, {}, image, hints, truth)

    plain = Operations(torchs_convolution, torch.relu)
    logits = run_network(weights, torch.tensor(image), torch.tensor(hints), plain)
    np.testing.assert_allclose(run_network(arrays, image, hints), logits.detach(), atol=1e-5)
    logits, wanted = logits.reshape(-1, CLASSES), torch.tensor(truth).reshape(-1, CLASSES)
    shares = logits.softmax(1)
    misses = (shares - wanted).square().sum(0) / ((shares**2 + wanted**2).sum(0) + 300)
    expected = torch.nn.functional.cross_entropy(logits, wanted) + 0.5 * misses.mean()

    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    ours, torchs = (torch.autograd.grad(one, list(weights.values())) for one in (found, expected))
    for own, other in zip(ours, torchs, strict=True):
        np.testing.assert_allclose(own, other, atol=1e-6, rtol=1e-3)
