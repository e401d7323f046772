"""Registrations and frames whose truth is known."""

import itertools

import numpy as np
from scipy import ndimage

from morphosphere.core import Volume
from morphosphere.manifolds import RigidMotions
from spaces import random_points

CENTRE = np.array([40.0, -60, 25])


def all_pairs(images):
    return np.array(list(itertools.permutations(range(images), 2)))


def simulated(rng, pairs, degrees=0.3, mm=0.5, wrong=0.2, size=3):
    """True transforms, matrices with that RMS noise at their centres, the centres, and failures."""
    space, count = RigidMotions(size), len(pairs)
    truth = random_points(space, rng, pairs.max() + 1)
    truth[:, :-1, -1] *= 50
    truth[0] = np.eye(size + 1)
    centres = (truth[pairs[:, 0]] @ [*CENTRE[:size], 1])[:, :-1]
    failed = rng.permutation(count) < wrong * count
    turns = space.dimension - size
    noise = rng.normal(size=(count, space.dimension))
    noise[:, :turns] *= np.where(failed, 0.5, np.radians(degrees))[:, None] / np.sqrt(turns)
    noise[:, turns:] *= np.where(failed, 30, mm)[:, None] / np.sqrt(size)
    errors = space.unchart(np.eye(size + 1), noise)
    errors[:, :-1, -1] += centres - (errors[:, :-1, :-1] @ centres[..., None])[..., 0]
    return truth, truth[pairs[:, 1]] @ np.linalg.inv(truth[pairs[:, 0]]) @ errors, centres, failed


def cut_frames(image, rng, side=64, step=22, noise=0.02, turn=0.3):
    """Turned, noisy frames along a winding path, and matrices from their pixels to the slice's.

    The first is a plain crop that keeps its place in the world.
    """
    values, frames, matrices = image.values[..., 0], [], []
    rows, columns = (range(45, size - 44, step) for size in values.shape)
    path = [(r, c) for i, r in enumerate(rows) for c in columns[:: 1 - 2 * (i % 2)]]
    for index, middle in enumerate(path):
        pose = np.array([rng.uniform(-turn, turn), *rng.normal(0, 2, 2)]) * (index > 0)
        matrix = RigidMotions(2).unchart(np.eye(3), pose)
        matrix[:2, 2] += middle - matrix[:2, :2] @ [side // 2, side // 2]
        frame = ndimage.affine_transform(values, matrix, output_shape=(side, side))
        frame += rng.normal(0, noise * values.max(), frame.shape)
        affine = image.affine.copy()
        affine[:3, 3] += affine[:3, :2] @ matrix[:2, 2] * (index == 0)
        frames.append(Volume(frame[..., None], affine))
        matrices.append(matrix)
    return frames, np.array(matrices)


def placement_errors(mosaic, frames, matrices, image):
    """How far, in mm, each frame's middle lies from its true place in the slice."""
    errors = []
    for frame, matrix, found in zip(frames, matrices, mosaic.transforms, strict=True):
        middle = np.array(frame.grid[:2]) / 2
        true = image.affine @ [*(matrix @ [*middle, 1])[:2], 0, 1]
        errors.append(np.linalg.norm(found @ true - frame.affine @ [*middle, 0, 1]))
    return np.array(errors)
