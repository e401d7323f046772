"""Lay out the graph that made a result, from its published provenance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

_SOURCES = "input files"
_BOX_HEIGHT, _ROW, _LANE, _GUTTER, _MARGIN = 24, 34, 12, 40, 6
_LETTER, _PADDING, _SWEEPS = 6.9, 16, 4

Records = Sequence[Mapping[str, Any]]


@dataclass(eq=False)
class Box:
    """The steps that run one node at one depth. Without a node, it is room for a passing arrow."""

    depth: int
    node: str = ""
    steps: list[str] = field(default_factory=list)
    parents: list["Box"] = field(default_factory=list)
    children: list["Box"] = field(default_factory=list)
    x: float = 0
    y: float = 0
    width: float = 0

    @property
    def title(self) -> str:
        count = len(self.steps)
        return f"{self.node} \N{MULTIPLICATION SIGN}{count}" if count > 1 else self.node


class Arrow(NamedTuple):
    start: Box
    end: Box
    path: str


class Drawing(NamedTuple):
    """In pixels. A box's x is its left edge, and its y its middle."""

    width: float
    height: float
    box_height: float
    boxes: list[Box]
    arrows: list[Arrow]


def workflow_drawing(activities: Records, entities: Records) -> Drawing:
    """From left to right. An arrow is left out where a chain of others says the same."""
    boxes, ancestors, chains = _boxes(activities, entities), dict[Box, set[Box]](), []
    columns: list[list[Box]] = [[] for _ in range(boxes[-1].depth + 1)]
    lanes: dict[tuple[Box, int], Box] = {}
    for box in boxes:
        remote = set[Box]().union(*(ancestors[parent] for parent in box.parents))
        ancestors[box] = remote.union(box.parents)
        for parent in (parent for parent in box.parents if parent not in remote):
            # Arrows from one box share their way, until each turns off.
            depths = range(parent.depth + 1, box.depth)
            chains.append([parent, *(lanes.setdefault((parent, d), Box(d)) for d in depths), box])
    for box in (*boxes, *lanes.values()):
        box.parents = []
        columns[box.depth].append(box)
    for before, after in dict.fromkeys(pair for chain in chains for pair in pairwise(chain)):
        before.children.append(after)
        after.parents.append(before)
    width, height = _place([column for column in columns if column])
    arrows = [Arrow(chain[0], chain[-1], _path(chain)) for chain in chains]
    return Drawing(width, height, _BOX_HEIGHT, boxes, arrows)


def _boxes(activities: Records, entities: Records) -> list[Box]:
    """In order of depth. Activities are stored in an order that they can run in."""
    makers = {entity["Id"]: entity.get("GeneratedBy", [_SOURCES])[0] for entity in entities}
    homes, boxes = {_SOURCES: Box(0, _SOURCES)}, dict[tuple[int, str], Box]()
    for activity in activities:
        parents = [homes[makers[used]] for used in activity["Used"] if used in makers]
        depth = 1 + max((parent.depth for parent in parents), default=-1)
        box = boxes.setdefault((depth, activity["Label"]), Box(depth, activity["Label"]))
        box.steps.append(activity["Step"])
        box.parents = list(dict.fromkeys(box.parents + parents))
        homes[activity["Id"]] = box
    return sorted([homes[_SOURCES], *boxes.values()], key=lambda box: box.depth)


def _place(columns: list[list[Box]]) -> tuple[float, float]:
    """Sweeps that sort each column by where its neighbours lie leave few crossings."""
    height = max(sum(map(_room, column)) for column in columns) + 2 * _MARGIN
    left: float = _MARGIN
    for column in columns:
        width = _PADDING + _LETTER * max(len(box.title) for box in column)
        for box in column:
            box.x, box.width = left, width
        left += width + _GUTTER
        _stack(column, height)
    for sweep in range(2 * _SWEEPS + 1):
        for column in columns[:: -1 if sweep % 2 else 1]:
            near = {box: (box.children if sweep % 2 else box.parents) or [box] for box in column}
            wanted = {box: fmean(other.y for other in own) for box, own in near.items()}
            column.sort(key=wanted.__getitem__)
            _stack(column, height)
    return left - _GUTTER + _MARGIN, height


def _room(box: Box) -> int:
    return _ROW if box.node else _LANE


def _stack(column: list[Box], height: float) -> None:
    top = (height - sum(map(_room, column))) / 2
    for box in column:
        box.y, top = top + _room(box) / 2, top + _room(box)


def _path(chain: list[Box]) -> str:
    moves = [f"M{chain[0].x + chain[0].width:.0f} {chain[0].y:.0f}"]
    for before, after in pairwise(chain):
        bend, end = after.x - _GUTTER * 0.6, after.x - 7
        moves.append(f"C{bend:.0f} {before.y:.0f} {bend:.0f} {after.y:.0f} {end:.0f} {after.y:.0f}")
        moves.append(f"H{after.x + (0 if after.node else after.width):.0f}")
    return "".join(moves)
