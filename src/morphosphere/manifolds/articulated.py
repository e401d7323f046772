"""Articulated shapes, such as spines: chains of poses, described by their joints."""

import itertools

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, row_dot, row_norm, unit
from morphosphere.manifolds.centres import frechet_median
from morphosphere.manifolds.manifold import refuse
from morphosphere.manifolds.product import RigidMotions

_WIDEST_TURN = np.radians(60)
_WIDEST_SHIFT = 0.75


def landmark_poses(landmarks: Floats) -> Floats:
    """Poses (..., 4, 4) from three landmarks (..., 3, 3): the centre, the left and the right.

    The origin is the centre. x runs from left to right, and y from their midpoint to the centre.
    With a vertebra's body and pedicles, x, y and z are right, anterior and superior.
    """
    centre, left, right = np.moveaxis(landmarks, -2, 0)
    across, forward = unit(right - left), unit(centre - (left + right) / 2)
    upward = np.cross(across, forward)
    refuse(~(row_dot(upward, upward) > 1e-6), "has its three landmarks on one line")
    axes = np.stack([across, np.cross(unit(upward), across), unit(upward)], axis=-1)
    return RigidMotions(3).join([axes, centre])


def joints_of(poses: Floats) -> Floats:
    """Each pose of chains (..., parts, 4, 4) in the frame of the one before."""
    return np.linalg.solve(poses[..., :-1, :, :], poses[..., 1:, :, :])


def poses_of(joints: Floats) -> Floats:
    """The inverse of ``joints_of``, with the first part at the identity."""
    steps = np.moveaxis(joints, -3, 0)
    first = np.broadcast_to(np.eye(joints.shape[-1]), steps.shape[1:])
    return np.stack(list(itertools.accumulate(steps, np.matmul, initial=first)), axis=-3)


def impossible_joints(joints: Floats) -> Booleans:
    """Which joints (chains, joints, 4, 4) show swapped sides or a miscounted part.

    They turn 60 degrees from the median joint, or lie off it by three quarters of its length.
    """
    motions = RigidMotions(3)
    median = frechet_median(motions, joints).point
    turns, shifts = map(row_norm, motions.split_coordinates(motions.chart(median, joints)))
    far = shifts > _WIDEST_SHIFT * row_norm(median[:, :3, 3])
    return np.asarray(far | (turns > _WIDEST_TURN))
