"""Draw an articulated model: its mean, its modes and the means of groups."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from morphosphere.core.arrays import Floats, nearest_rotations
from morphosphere.manifolds.articulated import poses_of
from morphosphere.manifolds.product import RigidMotions
from morphosphere.plotting.figures import house_style

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MAX_CHAINS = len(_COLOURS)
# For each view: its title, the axis across the page, and that axis's sign.
_VIEWS = (("From the left", 1, -1), ("From behind", 0, 1))
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def draw_chains(
    path: Path,
    mean: Floats,
    levels: list[str],
    landmarks: Floats,
    title: str,
    panels: dict[str, dict[str, Floats]],
) -> Path:
    """A column for the mean, and one for each panel's labelled joints, laid on the mean.

    ``landmarks`` (levels, 3, 3) are each in its own part's frame.
    """
    upright = _upright(poses_of(mean))
    with house_style(font_size=9):
        figure = Figure((2.1 * (len(panels) + 1), 8), layout="constrained")
        axes = figure.subplots(2, len(panels) + 1, sharex=True, sharey=True, squeeze=False)
        for (view, across, sign), row in zip(_VIEWS, axes, strict=True):
            flat = np.array([sign * np.eye(3)[across], [0, 0, 1]])
            _draw(row[0], upright, landmarks, flat, "0.25", "mean")
            for level, place in zip(levels, upright[:, :3, 3] @ flat.T, strict=True):
                row[0].text(*place, level, ha="center", va="center")
            row[0].set_ylabel(f"{view} (mm)")
            for panel, members in zip(row[1:], panels.values(), strict=True):
                for colour, (label, joints) in zip(_COLOURS, members.items(), strict=False):
                    poses = _laid_on(poses_of(joints), upright, landmarks)
                    _draw(panel, poses, landmarks, flat, colour, label)
        for heading, top, bottom in zip([title, *panels], *axes, strict=True):
            top.set_title(heading)
            bottom.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), frameon=False)
        figure.savefig(path, dpi=110)
    return path


def _draw(
    panel: Any, poses: Floats, landmarks: Floats, flat: Floats, colour: str, label: str
) -> None:
    """Each part as a box around its centre, with dots for its other two landmarks."""
    height = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).mean()
    for pose, own in zip(poses, landmarks, strict=True):
        reach = np.abs(flat @ [own[2, 0], 0.7 * own[2, 1], 0.33 * height])
        box, dots = (
            (points @ pose[:3, :3].T + pose[:3, 3]) @ flat.T
            for points in (_CORNERS * reach @ flat, own[1:])
        )
        panel.fill(*box.T, facecolor=(colour, 0.2), edgecolor=colour, linewidth=0.8)
        panel.plot(*dots.T, ".", color=colour, markersize=4)
    panel.plot([], [], color=colour, label=label)
    panel.set_aspect("equal")


def _upright(poses: Floats) -> Floats:
    """Centred, in the parts' average axes."""
    frame = [nearest_rotations(poses[:, :3, :3].mean(axis=0)), poses[:, :3, 3].mean(axis=0)]
    return np.linalg.solve(RigidMotions(3).join(frame), poses)


def _laid_on(poses: Floats, target: Floats, landmarks: Floats) -> Floats:
    own, other = (
        (landmarks @ p[:, :3, :3].mT + p[:, None, :3, 3]).reshape(-1, 3) for p in (poses, target)
    )
    turn = nearest_rotations((other - other.mean(axis=0)).T @ own)
    return RigidMotions(3).join([turn, other.mean(axis=0) - turn @ own.mean(axis=0)]) @ poses
