"""A GPU against the CPU, whose layers the other tests compare with their definitions."""

import numpy as np
import pytest
import torch

from morphosphere.parcellation import (
    Example,
    Settings,
    SphericalNetwork,
    classify,
    regress,
    train_network,
)
from morphosphere.parcellation.architectures import ARCHITECTURES
from morphosphere.parcellation.rings import points

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_network_has_the_same_output_and_gradients(name):
    torch.manual_seed(0)
    network, x = SphericalNetwork(name, 4, 3, 5).double(), torch.randn(2562, 3).double()
    for weights in network.parameters():
        # Deformable taps start on vertices, where their gradient has two sides.
        weights.data += 0.01 * torch.randn_like(weights)

    def answers(device):
        output = network.to(device)(x.to(device))
        gradients = torch.autograd.grad(output.square().sum(), list(network.parameters()))
        return [one.cpu() for one in (output, *gradients)]

    torch.testing.assert_close(answers("cuda"), answers("cpu"), atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("classes", [3, None])
def test_training_resumes_and_its_result_runs_on_either_device(classes):
    waves = np.sin(points(4) @ np.random.default_rng(0).normal(0, 2, (8, 3, 2))).astype("f4")
    examples = [Example(w, (w > 0).sum(axis=1) if classes else w.sum(axis=1)) for w in waves]

    def trained(device, **options):
        settings = Settings(members=2, epochs=6, device=device)
        return train_network(examples[:7], examples[7:], classes, settings, **options)

    states = []
    whole = trained("cuda", after_epoch=lambda training: states.append(training.state()))
    for other in (trained("cpu"), *(trained(one, resume=states[2]) for one in ("cuda", "cpu"))):
        np.testing.assert_allclose(other.history, whole.history, atol=0.02)
    given = whole.result, waves[7], points(4)
    if classes:
        (ours, sure), (theirs, also) = (classify(*given, device=one) for one in ("cuda", "cpu"))
        same = ours == theirs
        assert same.mean() > 0.999
        np.testing.assert_allclose(sure[same], also[same], atol=1e-4)
    else:
        np.testing.assert_allclose(regress(*given, "cuda"), regress(*given, "cpu"), atol=1e-4)
