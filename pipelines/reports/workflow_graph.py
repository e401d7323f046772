"""Lay out the graph that made a result, from its published provenance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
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
    x: float = 0
    y: float = 0
    width: float = 0

    @property
    def title(self) -> str:
        """The node's name, with the number of its steps if there are several."""
        count = len(self.steps)
        return f"{self.node} \N{MULTIPLICATION SIGN}{count}" if count > 1 else self.node


class Arrow(NamedTuple):
    """``path`` is in the notation of SVG."""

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
    feeding = _feeding_boxes(activities, entities)
    behind: dict[Box, set[Box]] = {}
    for box in sorted(feeding, key=lambda box: box.depth):
        behind[box] = set().union(*({other, *behind[other]} for other in feeding[box]))
    # Arrows from one box share their way, until each turns off.
    lanes: dict[tuple[Box, int], Box] = {}
    chains = [
        [a, *(lanes.setdefault((a, d), Box(d)) for d in range(a.depth + 1, b.depth)), b]
        for a in feeding
        for b, own in feeding.items()
        if a in own and not any(a in behind[other] for other in own)
    ]
    links = dict.fromkeys(link for chain in chains for link in pairwise(chain))
    width, height = _place([*feeding, *lanes.values()], list(links))
    arrows = [Arrow(chain[0], chain[-1], _path(chain)) for chain in chains]
    return Drawing(width, height, _BOX_HEIGHT, list(feeding), arrows)


def _feeding_boxes(activities: Records, entities: Records) -> dict[Box, set[Box]]:
    """A step's depth is the length of the longest chain of steps that leads to it."""
    makers = {entity["Id"]: entity.get("GeneratedBy", [_SOURCES])[0] for entity in entities}
    used = {a["Id"]: {makers[u] for u in a["Used"] if u in makers} for a in activities}
    depths: dict[str, int] = {}
    for step in TopologicalSorter(used).static_order():
        depths[step] = 1 + max((depths[maker] for maker in used.get(step, ())), default=-1)
    homes, boxes = {_SOURCES: Box(0, _SOURCES)}, dict[tuple[int, str], Box]()
    for activity in activities:
        place = depths[activity["Id"]], activity["Label"]
        homes[activity["Id"]] = boxes.setdefault(place, Box(*place))
        boxes[place].steps.append(activity["Step"])
    feeding = {box: set[Box]() for box in homes.values()}
    for step, own in used.items():
        feeding[homes[step]].update(homes[maker] for maker in own)
    return feeding


def _place(boxes: list[Box], links: list[tuple[Box, Box]]) -> tuple[float, float]:
    """Sweeps that sort each column by where its neighbours lie leave few crossings."""
    before, after = ({box: list[Box]() for box in boxes} for _ in range(2))
    for start, end in links:
        before[end].append(start)
        after[start].append(end)
    columns = [[box for box in boxes if box.depth == d] for d in sorted({b.depth for b in boxes})]
    height = max(sum(map(_room, column)) for column in columns) + 2 * _MARGIN
    left: float = _MARGIN
    for column in columns:
        width = _PADDING + _LETTER * max(len(box.title) for box in column)
        for box in column:
            box.x, box.width = left, width
        left += width + _GUTTER
        _stack(column, height)
    for order, near in [(1, before), (-1, after)] * _SWEEPS + [(1, before)]:
        for column in columns[::order]:
            column.sort(key=lambda box: fmean(other.y for other in near[box] or [box]))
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
