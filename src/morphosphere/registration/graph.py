"""Rigid registrations among many images: their loops, and a first guess at each image's pose.

A *pose* takes an image's points to a frame that all share.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from morphosphere.core.arrays import Floats, Integers, row_norm
from morphosphere.manifolds.rotations import rotation_vectors

# The least noise that is assumed, in radians and mm, so that rounding is not taken for failure.
NOISE_FLOOR = np.array([1e-5, 1e-3])
_LOOPS_PER_REGISTRATION = 12
_CLOSED_LOOP = 4.0
_VOTERS = 40


class Loops(NamedTuple):
    """Registrations (n, 3) that lead back to where they began; the third is -1 in a loop of two.

    ``errors`` (n, 2) are the angle by which each fails to close, and the shift of its first centre.
    """

    registrations: Integers
    errors: Floats


def moved(matrices: Floats, points: Floats) -> Floats:
    """Points (..., d), each after its own affine (..., d + 1, d + 1)."""
    return np.asarray(
        (matrices[..., :-1, :-1] @ points[..., None])[..., 0] + matrices[..., :-1, -1]
    )


def sizes(motions: Floats, centres: Floats) -> Floats:
    """The angle of each motion, and how far it moves its centre (..., 2)."""
    angles = row_norm(rotation_vectors(motions[..., :-1, :-1]))
    return np.stack([angles, row_norm(moved(motions, centres) - centres)], axis=-1)


@dataclass(frozen=True, eq=False)
class PoseGraph:
    """``matrices`` take points of image ``pairs[:, 0]``, around ``centres``, to ``pairs[:, 1]``."""

    pairs: Integers
    matrices: Floats
    centres: Floats

    @cached_property
    def both_ways(self) -> Floats:
        """(2, m, ...): each registration, and its inverse."""
        return np.stack([self.matrices, np.linalg.inv(self.matrices)])

    @cached_property
    def links(self) -> list[dict[int, list[int]]]:
        """For each image, the registrations that join it to each neighbour."""
        links: list[dict[int, list[int]]] = [defaultdict(list) for _ in range(self.pairs.max() + 1)]
        for index, (fixed, moving) in enumerate(self.pairs.tolist()):
            links[fixed][moving].append(index)
            links[moving][fixed].append(index)
        return links

    def leaving(self, images: Integers | int, registrations: Integers | int) -> Floats:
        """The registrations' matrices, turned so that they start from these images."""
        backwards = np.asarray(self.pairs[registrations, 0] != images, int)
        return np.asarray(self.both_ways[backwards, registrations])

    @cached_property
    def loops(self) -> Loops:
        """Loops of two and of three; in a dense graph, a sample of them."""
        rng, found = np.random.default_rng(0), dict[frozenset[int], tuple[int, ...]]()
        for index, (fixed, moving) in enumerate(self.pairs.tolist()):
            thirds = sorted(self.links[fixed].keys() & self.links[moving].keys())
            ways = [(other, -1, fixed) for other in self.links[fixed][moving] if other != index]
            for third in rng.permutation(thirds)[:_LOOPS_PER_REGISTRATION].tolist():
                ways += [
                    (a, b, third)
                    for a in self.links[moving][third]
                    for b in self.links[third][fixed]
                ]
            for way in rng.permutation(len(ways))[:_LOOPS_PER_REGISTRATION]:
                found.setdefault(frozenset((index, *ways[way][:2])), (index, *ways[way]))
        first, second, last, via = np.array(list(found.values()), np.int64).reshape(-1, 4).T
        around = self.leaving(self.pairs[first, 1], second) @ self.matrices[first]
        around = np.where((last < 0)[:, None, None], around, self.leaving(via, last) @ around)
        return Loops(np.column_stack([first, second, last]), sizes(around, self.centres[first]))

    def first_poses(self) -> tuple[Floats, Integers]:
        """Chain the registrations whose loops close best, then let each image's neighbours vote.

        Returns the poses, and the registrations that were chained.
        """
        members, errors = self.loops
        closed = NOISE_FLOOR + (
            _CLOSED_LOOP * np.quantile(errors, 0.1, axis=0) if len(errors) else 0
        )
        closure, support = (
            1 / (1 + ((errors / closed) ** 2).sum(axis=1)),
            np.zeros((2, len(self.pairs) + 1)),
        )
        np.add.at(support[0], members, closure[:, None])
        np.add.at(support[1], members, 1)
        # A registration in no loop ranks below one that loops confirm, and above one they deny.
        trust = (support[0, :-1] + 0.1) / (support[1, :-1] + 1)
        joined = DisjointSet(range(len(self.links)))
        tree = [
            int(e)
            for e in np.argsort(-trust, kind="stable")
            if joined.merge(*self.pairs[e].tolist())
        ]
        poses = self._chained(set(tree))
        for _ in range(2 if len(errors) else 0):
            for image in range(len(poses)):
                poses[image] = self._voted(image, poses, closed, trust)
        return poses, np.array(tree)

    def _chained(self, tree: set[int]) -> Floats:
        poses, waiting = {0: np.eye(self.matrices.shape[-1])}, [0]
        for image in waiting:
            for other, registrations in self.links[image].items():
                if other not in poses and (chosen := tree.intersection(registrations)):
                    poses[other] = poses[image] @ self.leaving(other, chosen.pop())
                    waiting.append(other)
        return np.array([poses[image] for image in range(len(poses))])

    def _voted(self, image: int, poses: Floats, closed: Floats, trust: Floats) -> Floats:
        """The pose on which clearly more of its registrations agree; else its present one."""
        voters = np.array([index for each in self.links[image].values() for index in each])
        voters = voters[np.argsort(-trust[voters], kind="stable")[:_VOTERS]]
        proposed = poses[self.pairs[voters].sum(axis=1) - image] @ self.leaving(image, voters)
        anchors = self.centres[voters]
        anchors = np.where(
            self.pairs[voters, :1] == image, anchors, moved(self.matrices[voters], anchors)
        )
        rivals = np.concatenate([poses[image : image + 1], proposed])
        gaps = sizes(np.linalg.inv(rivals)[:, None] @ proposed, anchors) / closed
        votes = (1 / (1 + (gaps**2).sum(axis=-1) / 4)).sum(axis=1)
        return np.asarray(rivals[votes.argmax() if votes.max() > votes[0] + 0.5 else 0])
