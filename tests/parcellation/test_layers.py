"""Each layer against a plain loop over vertices, written from its definition."""

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck
from torch.func import functional_call

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.parcellation import layers, one_ring
from morphosphere.parcellation.architectures import ARCHITECTURES
from morphosphere.parcellation.networks import Block, SphericalNetwork
from morphosphere.parcellation.normalisation import normalised_and_rectified
from morphosphere.parcellation.rhombi import rhombi

LEVEL, FINE, COARSE = 2, 162, 42
SPHERE = icosphere(LEVEL)
# The edge of 320 equilateral triangles that cover the unit sphere.
EDGE = np.sqrt(4 * np.pi / 320 / (np.sqrt(3) / 4))


def east_and_north(point):
    longitude = np.arctan2(point[1], point[0])
    at_pole = abs(point[2]) == 1
    east = np.array([1.0, 0, 0] if at_pole else [-np.sin(longitude), np.cos(longitude), 0])
    return east, np.cross(point, east)


def ring(vertex):
    east, north = east_and_north(SPHERE.vertices[vertex])

    def bearing(other):
        point = SPHERE.vertices[other]
        return (np.arctan2(point @ north, point @ east) + 0.25) % (2 * np.pi)

    around = {int(v) for face in SPHERE.faces if vertex in face for v in face} - {vertex}
    return [vertex] * (7 - len(around)) + sorted(around, key=bearing)


RINGS = [ring(vertex) for vertex in range(FINE)]
INVERSES = np.linalg.inv(SPHERE.vertices[SPHERE.faces])


def value_at(values, point):
    """Try every triangle."""
    shares = point @ INVERSES
    face = shares.min(axis=1).argmax()
    return shares[face] @ values[SPHERE.faces[face]] / shares[face].sum()


def randomised(layer, rng):
    for weights in layer.double().parameters():
        weights.data = torch.tensor(rng.normal(0, 0.2, weights.shape))
    return layer


def numbers(layer):
    return layer.weight.detach().numpy(), layer.bias.detach().numpy()


def agrees(layer, values, expected):
    found = layer(torch.tensor(values)).detach()
    np.testing.assert_allclose(found, np.array(expected), atol=1e-8)


def test_rings_go_counter_clockwise_from_the_east():
    assert one_ring(LEVEL).tolist() == RINGS


@pytest.mark.parametrize("level", range(6))
def test_successive_neighbours_make_the_faces_at_every_level(level):
    table, faces = one_ring(level), icosphere(level).faces
    assert (np.flatnonzero(table[:, 1] == table[:, 0]) == np.arange(12)).all()
    closed = table.copy()
    closed[:12, 1] = table[:12, 6]
    fans = np.stack(np.broadcast_arrays(table[:, :1], closed[:, 1:], np.roll(closed[:, 1:], -1, 1)))
    made = {tuple(face) for face in fans.reshape(3, -1).T.tolist() if face[1] != face[2]}
    assert made == {tuple(face) for turn in range(3) for face in np.roll(faces, turn, 1).tolist()}


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (3, 5), (9, 40)])
def test_ring_convolution(inputs, outputs, rng):
    layer = randomised(layers.RingConvolution(LEVEL, inputs, outputs), rng)
    (w, b), x = numbers(layer), rng.normal(size=(FINE, inputs))
    agrees(layer, x, [b + sum(x[u] @ w[t] for t, u in enumerate(around)) for around in RINGS])


def test_convolution_commutes_with_a_turn_about_the_axis_except_at_the_poles(rng):
    turned = SPHERE.vertices[:, 0] + 1j * SPHERE.vertices[:, 1]
    turned *= np.exp(2j * np.pi / 5)
    image = (np.c_[turned.real, turned.imag, SPHERE.vertices[:, 2]] @ SPHERE.vertices.T).argmax(1)
    layer = randomised(layers.RingConvolution(LEVEL, 2, 3), rng).requires_grad_(False)
    x, moves = torch.tensor(rng.normal(size=(FINE, 2))), image != np.arange(FINE)
    assert moves.sum() == FINE - 2
    np.testing.assert_allclose(layer(x[image])[moves], layer(x)[image][moves], atol=1e-12)


def test_patch_convolution(rng):
    layer = randomised(layers.PatchConvolution(LEVEL, 3, 4), rng)
    (w, b), x = numbers(layer), rng.normal(size=(FINE, 3))
    expected = []
    for point in SPHERE.vertices:
        east, north = east_and_north(point)
        places = [point + EDGE * (j * east + i * north) for i in (-1, 0, 1) for j in (-1, 0, 1)]
        expected.append(b + sum(value_at(x, place) @ w[t] for t, place in enumerate(places)))
    agrees(layer, x, expected)


def test_deformable_convolution(rng):
    layer = randomised(layers.DeformableConvolution(LEVEL, 3, 4), rng)
    (w, b), (offset_w, offset_b) = numbers(layer), numbers(layer.offsets)
    x, expected = rng.normal(size=(FINE, 3)), []
    for point, around in zip(SPHERE.vertices, RINGS, strict=True):
        offsets = offset_b + sum(x[u] @ offset_w[t] for t, u in enumerate(around))
        places = SPHERE.vertices[around] + EDGE * offsets.reshape(7, 2) @ east_and_north(point)
        expected.append(b + sum(value_at(x, place) @ w[t] for t, place in enumerate(places)))
    agrees(layer, x, expected)


def test_a_new_deformable_filter_is_a_ring_filter(rng):
    layer, x = layers.DeformableConvolution(LEVEL, 3, 4).double(), rng.normal(size=(FINE, 3))
    agrees(layer, x, np.einsum("vti,tio->vo", x[RINGS], numbers(layer)[0]))


def test_transposed_convolution(rng):
    layer = randomised(layers.TransposedConvolution(LEVEL, 3, 4), rng)
    (w, b), x = numbers(layer), rng.normal(size=(COARSE, 3))
    expected = np.tile(b, (FINE, 1))
    for vertex in range(COARSE):
        for tap, other in enumerate(RINGS[vertex]):
            expected[other] += x[vertex] @ w[tap]
    agrees(layer, x, expected)


def test_mean_pooling(rng):
    x = rng.normal(size=(FINE, 3))
    agrees(layers.MeanPooling(LEVEL), x, [x[around].mean(axis=0) for around in RINGS[:COARSE]])


def test_max_pooling_and_index_upsampling(rng):
    x, y = rng.normal(size=(FINE, 3)), rng.normal(size=(COARSE, 3))
    pooled, sources = layers.MaxPooling(LEVEL)(torch.tensor(x))
    np.testing.assert_array_equal(pooled, [x[around].max(axis=0) for around in RINGS[:COARSE]])
    expected = np.zeros((FINE, 3))
    for vertex, channel in np.ndindex(COARSE, 3):
        expected[max(RINGS[vertex], key=x[:, channel].item), channel] += y[vertex, channel]
    agrees(lambda values: layers.IndexUpsampling(LEVEL)(values, sources), y, expected)


def test_interpolating_upsampling(rng):
    x = rng.normal(size=(COARSE, 3))
    ends = np.argsort(-SPHERE.vertices[COARSE:] @ SPHERE.vertices[:COARSE].T)[:, :2]
    agrees(layers.InterpolatingUpsampling(LEVEL), x, [*x, *((x[a] + x[b]) / 2 for a, b in ends)])


def test_a_block_normalises_each_channel_and_rectifies(rng):
    block = randomised(Block(layers.RingConvolution, LEVEL, 3, 4), rng).requires_grad_(False)
    x = rng.normal(size=(FINE, 3))
    y = np.einsum("vti,tio->vo", x[RINGS], block.filter.weight.numpy())
    y = (y - y.mean(0)) / np.sqrt(y.var(0) + 1e-5) * block.scale.numpy() + block.shift.numpy()
    agrees(block, x, np.maximum(y, 0.2 * y))


class PoolAndUnpool(torch.nn.Module):
    def forward(self, values):
        return layers.IndexUpsampling(1)(*layers.MaxPooling(1)(values))


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (lambda: layers.RingConvolution(1, 2, 3), 42),
        (lambda: layers.PatchConvolution(1, 2, 3), 42),
        (lambda: layers.DeformableConvolution(1, 2, 2), 42),
        (lambda: layers.TransposedConvolution(1, 2, 3), 12),
        (lambda: layers.VertexLinear(1, 2, 3), 42),
        (lambda: layers.MeanPooling(1), 42),
        (lambda: layers.InterpolatingUpsampling(1), 12),
        (lambda: Block(layers.RingConvolution, 1, 2, 3), 42),
        (PoolAndUnpool, 42),
    ],
)
def test_gradcheck_for_values_and_weights(make, rows, rng):
    layer = randomised(make(), rng)
    weights = dict(layer.named_parameters())

    def output(values, *given):
        return functional_call(layer, dict(zip(weights, given, strict=True)), values)

    values = torch.tensor(rng.normal(size=(rows, 2)), requires_grad=True)
    assert gradcheck(output, (values, *weights.values()))


def assert_same_with_gradients(layer, x, plain):
    pull = torch.randn(plain.shape)
    ours, theirs = (
        (y, *torch.autograd.grad(y, (x, layer.weight), pull)) for y in (layer(x), plain)
    )
    for found, expected in zip(ours, theirs, strict=True):
        torch.testing.assert_close(found, expected, atol=3e-5 * expected.std().item(), rtol=0)


@pytest.mark.parametrize("level", [2, 4])
@pytest.mark.parametrize(("inputs", "outputs"), [(13, 50), (70, 3), (16, 16), (32, 48), (64, 96)])
def test_the_kernels_give_the_values_and_gradients_that_torch_does(level, inputs, outputs):
    """With several blocks and strips, in float32. Multiples of 16 channels go by rhombi."""
    torch.manual_seed(0)
    layer, table = layers.RingConvolution(level, inputs, outputs, bias=False), one_ring(level)
    x = torch.randn(len(table), inputs, requires_grad=True)
    plain = x[torch.tensor(table)].flatten(1) @ layer.weight.flatten(0, 1)
    assert_same_with_gradients(layer, x, plain)


@pytest.mark.parametrize(("inputs", "outputs"), [(13, 50), (32, 16), (128, 64)])
def test_the_transposed_kernels_do_too(inputs, outputs):
    torch.manual_seed(0)
    layer = layers.TransposedConvolution(4, inputs, outputs, bias=False)
    x, places = torch.randn(642, inputs, requires_grad=True), torch.tensor(one_ring(4)[:642])
    spread = torch.einsum("vi,tio->vto", x, layer.weight).flatten(0, 1)
    plain = torch.zeros(2562, outputs).index_add(0, places.ravel(), spread)
    assert_same_with_gradients(layer, x, plain)


@pytest.mark.parametrize("level", [2, 5, 7])
def test_rhombi_hold_each_vertex_once_and_are_whole_but_along_the_seams(level):
    """Ten seams, each 2^level edges long, cannot need more than two extra rhombi an edge."""
    corners, count = rhombi(level).corners, len(one_ring(level))
    np.testing.assert_array_equal(np.sort(corners[corners >= 0]), np.arange(count))
    assert len(corners) <= count / 4 + 2 * 10 * 2**level


@pytest.mark.parametrize(
    ("kind", "rows"), [(layers.RingConvolution, FINE), (layers.TransposedConvolution, COARSE)]
)
def test_the_path_for_other_devices_is_the_same_filter(kind, rows):
    """Half precision takes it on the CPU, and keeps about three digits."""
    layer, x = kind(LEVEL, 3, 4), torch.randn(rows, 3)
    torch.testing.assert_close(layer(x), layer.half()(x.half()).float(), atol=1e-2, rtol=0)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_weight_of_every_network_gets_a_gradient(name):
    network = SphericalNetwork(name, 4, 3, 5)
    output = network(torch.randn(2562, 3))
    assert output.shape == (2562, 5)
    gradients = torch.autograd.grad(output.square().sum(), list(network.parameters()))
    assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)


def test_the_full_network_has_the_published_size():
    size = sum(weights.numel() for weights in SphericalNetwork("full", 5, 3, 36).parameters())
    assert round(size / 1e6, 1) == 6.7


def test_wrong_shapes_are_refused_before_a_kernel_reads_them():
    layer = layers.RingConvolution(LEVEL, 3, 4)
    with pytest.raises(InputError, match=r"\(162, channels\), not \(42, 3\)"):
        layer(torch.zeros(COARSE, 3))
    with pytest.raises(InputError, match="3 channels"):
        layer(torch.zeros(FINE, 2))
    with pytest.raises(InputError, match="level 4 or more"):
        SphericalNetwork("full", 3, 1, 1)


@pytest.mark.parametrize("channels", [1, 16, 50, 600])
def test_normalisation_and_its_gradients_are_those_of_torch(channels):
    """A mean far from 0 would show cancellation in the variance."""
    torch.manual_seed(0)
    x, pull = 30 + torch.randn(642, channels), torch.randn(642, channels)
    given = [one.requires_grad_() for one in (x, *torch.randn(2, channels))]
    x, scale, shift = (one.double() for one in given)
    plain = torch.nn.functional.batch_norm(x, None, None, scale, shift, training=True)
    pair = normalised_and_rectified(*given), torch.nn.functional.leaky_relu(plain, 0.2).float()
    # Rounding may put a value on the other side of the kink.
    pull *= plain.detach().abs() > 1e-4
    ours, theirs = ((y, *torch.autograd.grad(y, given, pull)) for y in pair)
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-4)
