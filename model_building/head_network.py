"""Train the network that finds a whole head."""

import numpy as np
import torch
from scipy import ndimage
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

import synthesis
from anatomy import SIDED, WHITE, landmarks, table
from morphosphere.segmentation.heads import finding
from morphosphere.segmentation.heads.layout import HEAD, block_means, places
from morphosphere.segmentation.rasters import moved
from training import first_weights, outputs_of, train

WIDTHS = (24, 48, 96)
# The label maps' fluid goes on down the spinal canal.
_FORAMEN_MM = -68
_KNOTS, _PLACES = synthesis.knots_of(HEAD), places(HEAD)
_BRAIN = table([(range(1, 500), 1), ([24], 0)])
_INSIDE = table([(range(1, 500), 1)])


def trained(people, rates, seed):
    """Each step learns from a real head and a painted one."""
    rng = np.random.default_rng(seed)
    pools = [[one for one in people if one.source == name] for name in ("t1w", "head-labels")]
    pulls = {one: synthesis.ventricle_pulls(one) for pool in pools for one in pool}

    def loss_at(weights, step):
        drawn = [rng.choice(pool) for pool in pools]
        return sum(_loss(weights, *_sample(rng, one, pulls[one])) for one in drawn) / 2

    return train(first_weights(WIDTHS, 3, 6, seed), loss_at, rates)


def _sample(rng, person, pulls):
    """A view of a head that is far from the frame, or nearly in it."""
    far = rng.random() < 0.45
    sizes = rng.uniform(0.4, 1) * np.array([18, 0.13, 17]) if far else (3, 0.03, 2.5)
    pose = synthesis.random_pose(rng, *sizes, finding.MIDDLE)
    # Half are mirrored, which gives another head whose frame is the mirrored frame.
    flip = np.array([rng.choice([-1, 1]), 1, 1])
    points = moved(pose, _KNOTS) * flip
    away = np.linalg.norm(points - (0, -12, -5), axis=-1, keepdims=True) / 70
    # The skull's size differs from that of the deep structures, by which the frame is defined.
    points = points + np.minimum(away, 1) ** 2 * (points - finding.MIDDLE) * rng.normal(0, 0.035, 3)
    points = synthesis.bent(rng, points, rng.uniform(0, 2.5) * np.minimum(away, 1), 4)
    if rng.random() < 0.3:
        points = synthesis.widened(points, pulls, *rng.uniform(0, (7, 3)))
    t1 = person.image is not None or rng.random() < 0.75
    shades = synthesis.shades(rng, stripped=False, t1=t1)
    columns = np.column_stack([_BRAIN, _INSIDE, table([(WHITE, 1)]), shades])
    image, rows = synthesis.looked_up(person, points, columns)
    brain, inside, white, painted = np.moveaxis(rows, -1, 0)
    image = painted if person.image is None else synthesis.recontrasted(rng, image, 0.15)
    frame = moved(pose.astype(np.float32), _PLACES)
    image, seen = _spoilt(rng, image, brain, inside, frame, person.stripped)
    inside = inside * (frame[..., 2] > _FORAMEN_MM)
    inside, white, seen = (block_means(one) for one in (inside, white, seen))
    known = np.ones_like(inside)
    if person.image is not None:
        # FreeSurfer's labels do not say where the fluid around the brain ends.
        known = np.float32((inside > 0.9) | (ndimage.uniform_filter(inside, 5) < 0.01))
    step = (moved(pose, finding.PLACES) - finding.PLACES) / finding.STEP_MM
    truth = (step, inside, white * seen, known, seen, np.array(t1))
    return finding.head_input(image), *(torch.from_numpy(np.float32(one)[None])[0] for one in truth)


def _spoilt(rng, image, brain, inside, frame, stripped):
    """The image as it might be stored, and where it shows the head."""
    shape = image.shape
    shading = sum(synthesis.smooth_noise(rng, shape, w) * s for w, s in ((45, 0.22), (4, 0.06)))
    image = image * np.exp(rng.random() * shading)
    if not stripped:
        noise = rng.uniform(0, 0.06) * np.abs(synthesis.smooth_noise(rng, shape, 1.2))
        if rng.random() < 0.08:
            # MP2RAGE's air and bone are mid-grey noise.
            noise = (image < 0.15) * (1 - inside) * (rng.uniform(0.4, 0.8) + noise)
        image = image + noise
        if rng.random() < 0.3:
            mask = rng.choice([brain, inside]) if rng.random() < 0.5 else brain
            image = image * (ndimage.uniform_filter(mask, 3) > rng.uniform(0.05, 0.55))
    seen = frame[..., 2] > rng.uniform(-150, -60)
    if rng.random() < 0.4:
        seen &= frame @ np.float32([0, 0.8, -0.6]) < rng.uniform(55, 80)
    if rng.random() < 0.4:
        seen &= np.abs(frame[..., 0]) < rng.uniform(68, 90)
    if rng.random() < 0.12:
        direction = np.eye(3)[rng.integers(3)] * rng.choice([-1, 1]) + rng.normal(0, 0.15, 3)
        seen &= (frame - finding.MIDDLE) @ direction < rng.uniform(5, 60)
    return image * seen, np.float32(seen)


def _loss(weights, image, step, inside, white, known, seen, t1):
    outputs = outputs_of(weights, image, finding.HINTS)
    near = inside * seen + 1e-3
    misses = ((outputs[..., :3] - step).square().sum(-1) + 0.02**2).sqrt()
    skull = outputs[..., finding.INSIDE]
    contrast = (outputs[..., finding.T1_WEIGHTED] * near).sum() / near.sum()
    return (
        (misses * near).sum() / near.sum()
        + 3 * cross_entropy(skull, inside, known)
        + 0.5 * (((skull.sigmoid() - inside) * known).sum() / inside.sum()).abs()
        + 3 * cross_entropy(outputs[..., finding.WHITE], white)
        + 0.1 * cross_entropy(contrast, t1)
    )


def finder_of(weights, people):
    """With the real scans' mean, and masks from all whole label maps. Both are symmetric."""
    fluid, *grey = (np.ravel(pairs) for pairs in list(SIDED.values())[:-1])
    columns = np.column_stack([_BRAIN, table([(fluid, 1)]), table([(np.ravel(grey), 1)])])
    seen = [synthesis.looked_up(one, _KNOTS, columns) for one in people if one.source != "hoa2"]
    means = np.mean([one for one, _ in seen if one.any()], 0), np.mean([one for _, one in seen], 0)
    mean, shares = ((one + one[::-1]) / 2 for one in means)
    brain = ndimage.binary_fill_holes(ndimage.gaussian_filter(shares[..., 0], 1.5) > 0.65)
    mean *= ndimage.binary_dilation(brain, iterations=6)
    deep = ndimage.distance_transform_edt(shares[..., 2] < 0.5, HEAD.spacing) < 12
    centres = np.mean([landmarks(one.labels) for one in people if one.source != "hoa2"], axis=0)
    centres = (centres + centres[::-1] * (-1, 1, 1)).reshape(-1, 3) / 2
    return finding.HeadFinder(weights, mean, brain, deep, shares[..., 1] > 0.12, centres)
