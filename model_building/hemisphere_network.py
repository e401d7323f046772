"""Train the network that labels one hemisphere's structures."""

import numpy as np
import torch
from scipy import ndimage

import synthesis
from anatomy import SIDED, WHITE, classes, table
from morphosphere.segmentation.heads.labelling import hints_from, network_input
from morphosphere.segmentation.heads.layout import CLASSES, HEMISPHERE, block_means, places
from morphosphere.segmentation.rasters import MIRROR, Grid, moved, translation
from training import first_weights, outputs_of, train

WIDTHS = (32, 64, 96)
SOURCES = ("t1w", "head-labels", "hoa2")
_DICE, _ANYWHERE = 0.5, 0.15
_CENTRE = np.array([0.0, -15, 0])
_PLACES = places(HEMISPHERE)


def class_maps(person, side):
    """The shares (x, y, z, classes) of a person's hemisphere, at half resolution."""
    grid = HEMISPHERE if side else HEMISPHERE.posed(MIRROR)
    return block_means(synthesis.looked_up(person, synthesis.knots_of(grid), classes(side))[1])


def atlas_of(people):
    """How often each class lies at each place, with every source counting alike."""
    means = [
        np.mean([class_maps(one, s) for one in people if one.source == source for s in (0, 1)], 0)
        for source in SOURCES
    ]
    return ndimage.gaussian_filter(np.mean(means, axis=0), (0.7, 0.7, 0.7, 0))


class Patches:
    """Random parts of random people's hemispheres, with their hints and true classes."""

    def __init__(self, people, atlas, seed):
        self.rng, self.hints = np.random.default_rng(seed), hints_from(atlas)
        self.people = {name: [one for one in people if one.source == name] for name in SOURCES}
        self.pulls = {one: synthesis.ventricle_pulls(one) for one in people}
        # Each structure is as likely as any other to be in the middle of a patch.
        odds = (atlas / atlas.sum(axis=(0, 1, 2)))[..., 1:] @ [1.5, 1, 1, 1, 1, 1.5, 1, 0.5, 0.5]
        self.odds, self.half = np.cumsum(odds) / odds.sum(), odds.shape

    def draw(self, source, shape, painted):
        rng = self.rng
        person, side = rng.choice(self.people[source]), rng.integers(2)
        middle = np.unravel_index(np.searchsorted(self.odds, rng.random()), self.half)
        if rng.random() < _ANYWHERE:
            middle = rng.integers(self.half)
        start = np.array(middle) - np.array(shape) // 4 + rng.integers(-4, 5, 3)
        start = np.clip(start, 0, np.array(self.half) - np.array(shape) // 2)
        grid = Grid(shape, HEMISPHERE.affine @ translation(2.0 * start))
        pose = synthesis.random_pose(rng, 3.5, 0.04, 1.5, _CENTRE)
        points = moved(pose if side else MIRROR @ pose, synthesis.knots_of(grid))
        points = synthesis.bent(rng, points, rng.uniform(0, 1.8), 7)
        points = synthesis.bent(rng, points, rng.uniform(0, 0.6), 2.5)
        if rng.random() < 0.4:
            points = synthesis.widened(points, self.pulls[person], *rng.uniform(0, (7, 3.5)))
        columns = [classes(side), table([(WHITE, 1)]), table([(range(1, 500), 1)])]
        columns += [synthesis.shades(rng, stripped=rng.random() < 0.4)]
        image, rows = synthesis.looked_up(person, points, np.column_stack(columns))
        truth, (white, brain, flat) = (
            rows[..., :CLASSES],
            np.moveaxis(rows[..., CLASSES:], -1, 0),
        )
        box = tuple(map(slice, 2 * start, 2 * start + shape))
        if painted:
            image = _textured(rng, flat, truth, _PLACES[box][..., 0])
        else:
            image = synthesis.recontrasted(rng, image, rng.uniform(0, 0.3))
            if not person.stripped and rng.random() < 0.25:
                image *= ndimage.uniform_filter(brain, 5) > rng.uniform(0.02, 0.3)
        hints = self.hints[*map(slice, start, start + np.array(shape) // 2)]
        return _spoilt(rng, image, white, truth), np.ascontiguousarray(hints), truth


def _textured(rng, image, truth, lateral_mm):
    """Real structures are not flat, and the thalamus fades into the white matter beside it."""
    thalamus = truth[..., 1 + list(SIDED).index("Thalamus")]
    fading = np.clip((lateral_mm - 12) / 12, -1, 0.9) * rng.uniform(0.3, 1)
    image = image + thalamus * fading * np.minimum(1 - image, 0.25)
    for width, most in ((2, 0.03), (5, 0.035), (12, 0.03)):
        image *= 1 + rng.uniform(0.2, 1) * most * synthesis.smooth_noise(rng, image.shape, width)
    return ndimage.gaussian_filter(image, rng.uniform(0.3, 0.65), truncate=2.5)


def _spoilt(rng, image, white, truth):
    shape = image.shape
    if rng.random() < 0.25:
        beside = ndimage.uniform_filter(truth[..., 1], 9) * rng.uniform(0, 8)
        blobs = synthesis.smooth_noise(rng, shape, rng.uniform(4, 10)) + beside
        lesions = np.clip((blobs - rng.uniform(1, 2.2)) * 2.5, 0, 1) * white
        image = image * (1 - rng.uniform(0.15, 0.5) * lesions)
    if rng.random() < 0.15:
        holes = synthesis.smooth_noise(rng, shape, rng.uniform(2, 5)) - rng.uniform(2.3, 3)
        image = image * (1 - 0.6 * np.clip(3 * holes, 0, 1))
    shading = rng.normal(0, 0.03) + rng.uniform(0, 0.05) * synthesis.smooth_noise(rng, shape, 35)
    noise = rng.uniform(0, 0.035) if rng.random() < 0.85 else rng.uniform(0.035, 0.11)
    grain = synthesis.smooth_noise(rng, shape, rng.uniform(0.7, 1.5))
    image = np.abs(image * np.exp(shading) + noise * grain * (image > 0))
    if (chance := rng.random()) < 0.12:
        image = synthesis.thickened(rng, image, np.full(3, rng.uniform(1.1, 2.1)))
    elif chance < 0.24:
        image = synthesis.thickened(rng, image, rng.permutation([1, 1, rng.uniform(1.2, 4)]))
    elif chance < 0.45 and noise < 0.035:
        image = image + rng.uniform(0, 1) * (image - ndimage.uniform_filter(image, 3))
    return network_input(image)


def starting_weights(seed):
    """With a change to the biases and the last layer for each source, and for painted images."""
    weights = first_weights(WIDTHS, CLASSES - 1, CLASSES, seed)
    weights["last.bias"][0] = 3
    own = [name for name in weights if name == "last" or name.endswith(".bias")]
    styles = (*SOURCES, "painted")
    return {f"{name}/{one}": 0 * weights[name] for name in own for one in styles} | weights


def as_drawn_by(weights, shares):
    """One network, whose boundaries lie between the sources' in these proportions."""
    mixed = {name: values for name, values in weights.items() if "/" not in name}
    for key, change in weights.items():
        name, _, style = key.partition("/")
        if style in shares:
            mixed[name] = mixed[name] + shares[style] * change
    return mixed


def trained(weights, patches, shapes, rates):
    """Each step learns from a real image and a painted one, of that step's shape.

    FreeSurfer's labels are painted too, or its style could not be told from a real image's look.
    """

    def loss_at(own, step):
        source = ("head-labels", "hoa2", "head-labels", "hoa2", "t1w")[step % 5]
        real = _loss(own, {"t1w": 1.0}, *patches.draw("t1w", shapes[step], painted=False))
        painted = patches.draw(source, shapes[step], painted=True)
        return (real + _loss(own, {source: 1.0, "painted": 1.0}, *painted)) / 2

    return train(weights, loss_at, rates)


def _loss(weights, style, image, hints, truth):
    """Cross-entropy, and Dice for the small structures' sake."""
    logits = outputs_of(as_drawn_by(weights, style), image, hints)
    return _Loss.apply(logits.reshape(-1, CLASSES), truth.reshape(-1, CLASSES))


class _Loss(torch.autograd.Function):
    """With its gradient by hand, since torch is slow along a short last axis."""

    @staticmethod
    def forward(context, logits, truth):
        logits, truth = (np.ascontiguousarray(one.T) for one in (logits.detach().numpy(), truth))
        logits -= logits.max(axis=0)
        found = np.exp(np.maximum(logits, -60))
        total = found.sum(axis=0)
        found /= total
        entropy = (np.log(total).sum() - np.vdot(truth, logits)) / len(total)
        misses = found - truth
        sizes = np.einsum("cn,cn->c", found, found) + np.einsum("cn,cn->c", truth, truth) + 300
        errors = np.einsum("cn,cn->c", misses, misses) / sizes
        scale = (2 * _DICE / CLASSES / sizes)[:, None]
        slope = scale * (misses - errors[:, None] * found) * found
        slope -= found * slope.sum(axis=0)
        context.slope = torch.from_numpy((slope + misses / len(total)).T)
        return torch.tensor(entropy + _DICE * errors.mean())

    @staticmethod
    def backward(context, outer):
        return (outer * context.slope).contiguous(), None
