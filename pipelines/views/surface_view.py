"""Pack surfaces and their maps for surface_view.js, which draws them in the page."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.plotting.colours import ColourScale

_LARGEST_CODE, _VALUE_STEPS, _STEPS_PER_EDGE, _COLOURS = 2**16 - 1, 4000, 30, 64
MOST_VERTICES = _LARGEST_CODE + 1


class Part(NamedTuple):
    """A hemisphere or structure of at most 65,536 vertices.

    ``shapes`` are its positions in RAS, by name. ``maps`` follow the view's scales, with NaN where
    the surface stays grey, or dark grey in ``sulci``.
    """

    name: str
    faces: Integers
    shapes: Mapping[str, Floats]
    maps: Sequence[Floats] = ()
    sulci: Booleans | None = None
    colour: tuple[int, int, int] = (217, 217, 217)


def surface_view(parts: Sequence[Part], scales: Sequence[ColourScale] = ()) -> dict[str, Any]:
    """Arrays are named by their place in ``arrays``, where equal ones are held once."""
    arrays: dict[str, int] = {}

    def stored(codes: Any) -> int:
        return arrays.setdefault(_packed(codes), len(arrays))

    shapes = [name for name in parts[0].shapes if all(name in part.shapes for part in parts)]
    points = np.vstack([part.shapes[name] for part in parts for name in shapes])
    edge = min(_typical_edge(part.shapes[shapes[0]], part.faces) for part in parts)
    origin, step = points.min(axis=0), max(edge / _STEPS_PER_EDGE, np.ptp(points) / _LARGEST_CODE)
    maps = [
        _coding(scale, np.concatenate([part.maps[index] for part in parts]))
        for index, scale in enumerate(scales)
    ]
    packed = [
        {
            "name": part.name,
            "colour": part.colour,
            "faces": stored(part.faces),
            "shapes": [stored((part.shapes[name] - origin) / step) for name in shapes],
            "maps": [
                stored(np.nan_to_num(1 + (values - coding["least"]) / coding["step"]))
                for values, coding in zip(part.maps, maps, strict=True)
            ],
            "sulci": None if part.sulci is None else stored(1.0 * part.sulci),
        }
        for part in parts
    ]
    return {"parts": packed, "shapes": shapes, "maps": maps, "arrays": list(arrays)}


def _typical_edge(vertices: Floats, faces: Integers) -> float:
    return float(np.median(np.linalg.norm(vertices[faces[:, 0]] - vertices[faces[:, 1]], axis=1)))


def _coding(scale: ColourScale, values: Floats) -> dict[str, Any]:
    """Code 0 is no value, and code 1 the least."""
    span = np.r_[values[np.isfinite(values)], scale.low, scale.high]
    ramp = scale.colours(np.linspace(scale.low, scale.high, _COLOURS + 1))
    return {
        "legend": scale.legend,
        "low": float(scale.low),
        "high": float(scale.high),
        "clips": scale.showing(values).clips,
        "palette": np.rint(255 * ramp).astype(int).tolist(),
        "least": float(span.min()),
        "step": float(np.ptp(span)) / _VALUE_STEPS,
    }


def _packed(codes: Any) -> str:
    """Column after column as 16-bit differences, low bytes first, which deflate well."""
    flat = np.rint(codes).astype("<u2").ravel("F")
    planes = np.diff(flat, prepend=np.uint16(0)).view(np.uint8).reshape(-1, 2).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()
