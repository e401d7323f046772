"""What the analyses' surface views share: the published files, and a model's maps."""

from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.names import raised
from morphosphere.io.surfaces import read_map, read_surface
from morphosphere.pipelines.bids.names import as_label, first_named
from morphosphere.pipelines.store.status import Status
from morphosphere.plotting.colours import ColourScale, colour_scale
from morphosphere.studies.glm.results import ALPHA


class Published:
    """A unit's published files, found by their ending and entities."""

    def __init__(self, out_dir: Path, status: Status) -> None:
        self._out_dir, self._names = out_dir, status["Files"]

    def find(self, ending: str, **entities: str | None) -> Path | None:
        """None if there is no such file. An entity that is None must be absent."""
        name = first_named(self._names, ending, **entities)
        return self._out_dir / name if name else None

    def map(self, ending: str, **entities: str | None) -> Floats:
        """The values of such a file."""
        return read_map(str(self.find(ending, **entities)))

    def vertices(self, name: str, **entities: str | None) -> Floats:
        """Those of the surface of this name."""
        return read_surface(str(self.find(f"{name}.surf.gii", **entities)), topology="any").vertices


def _is_signed(files: Published) -> bool:
    return bool(files.find("statmap.func.gii", stat="t"))


def result_maps(files: Published, status: Status, **where: str) -> dict[str, Floats]:
    """The maps of the still pictures, by their legends."""

    def read(stat: str, **more: str) -> Floats:
        return np.where(tested, files.map("statmap.func.gii", stat=stat, **more, **where), np.nan)

    tested: Booleans = files.map("mask.label.gii", **where) > 0
    correction = status["Correction"]
    if correction in ("max", "fdr"):
        p = read("p" if correction == "max" else "q")
    else:
        p = read("pCorrected", desc=as_label(correction))
    signed = _is_signed(files)
    statistic, effect = map(read, ("t", "effect") if signed else ("F", "size"))
    return shown_maps(statistic, p, effect, signed, status["Units"])


def shown_maps(
    statistic: Floats, p: Floats, effect: Floats, signed: bool, units: str
) -> dict[str, Floats]:
    """By their legends. Without a sign, ``effect`` is the effect size."""
    letter, legend = ("t", f"Effect ({raised(units)})") if signed else ("F", "Partial η²")
    return {
        f"{letter}, where corrected p ≤ {ALPHA}": np.where(p <= ALPHA, statistic, np.nan),
        letter: statistic,
        legend: effect,
    }


def result_scales(results: list[dict[str, Floats]]) -> list[ColourScale]:
    """The thresholded statistic has the scale of the whole one."""
    legends = list(results[0])
    whole = [np.concatenate([maps[legend] for maps in results]) for legend in legends[1:]]
    return [
        colour_scale(v, legend, signed="t" in legends, limit=np.nan_to_num(np.abs(v)).max())
        for legend, v in zip(legends, [whole[0], *whole], strict=True)
    ]
