"""A norm's folder. It holds sums over three people or more, and no ID, age or value of anyone."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.models import open_model, write_model
from morphosphere.stats.norms.basis import NormBasis
from morphosphere.stats.norms.coverage import Coverage
from morphosphere.stats.norms.curves import Curves
from morphosphere.stats.norms.norm import Norm
from morphosphere.stats.norms.sites import SiteEffects
from morphosphere.stats.norms.skew import Skew
from morphosphere.studies.glm.results import ALPHA
from morphosphere.studies.norms.places import NormPlaces
from morphosphere.studies.norms.reference import NormCoding

# Version 2 added the root of the age, a third bend of the spread, and the spread's doubts.
_KIND, _VERSION = "normative", 2
_PARTS: dict[str, Any] = {"means": Curves, "spreads": Curves, "sites": SiteEffects, "skew": Skew}
_ARRAYS, _NUMBERS = ("kept", "sd", "counts", "correlations"), ("fitted_sites", "likeness")


@dataclass(frozen=True, eq=False)
class StoredNorm:
    """``threshold`` is the size of z that one reference person in twenty exceeds anywhere.

    ``calibrated`` names the sites that were added to the fit.
    """

    norm: Norm
    coding: NormCoding
    places: NormPlaces
    coverage: Coverage
    threshold: float
    people: int
    calibrated: list[str]

    @property
    def has_sites(self) -> bool:
        """Whether there is anything to harmonise."""
        return bool(self.calibrated or self.coding.site)

    @property
    def narrower(self) -> dict[str, dict[str, tuple[float, float]]]:
        """What the regions cover that have values in only a part of the norm's range."""
        pairs = enumerate(zip(self.places.names, self.coverage.is_narrower, strict=False))
        return {name: self.coverage.limits(k) for k, (name, is_narrower) in pairs if is_narrower}

    @property
    def description(self) -> str:
        """Whom it covers."""
        if not (count := int(self.coverage.is_narrower.sum())):
            return self.coding.description
        where = some_of(self.narrower) or f"{count:,} {self.places.elements}"
        return f"{self.coding.description} (a narrower range at {where})"


def save_norm(folder: Path, stored: StoredNorm) -> Path:
    """Returns the path of model.json, which describes it for people."""
    norm, coding, places = stored.norm, stored.coding, stored.places
    arrays = {name: getattr(norm, name) for name in (*_ARRAYS, *_NUMBERS)}
    for part in _PARTS:
        arrays |= {f"{part}_{name}": own for name, own in getattr(norm, part)._asdict().items()}
    settings = asdict(coding) | {"elements": places.elements, "about": places.about}
    settings |= {name: getattr(stored, name) for name in ("threshold", "people", "calibrated")}
    arrays |= {"used": places.used, "settings": json.dumps(settings)}
    arrays |= {"ranges": stored.coverage.ranges, "doubts": norm.doubts, "norm_version": _VERSION}
    sizes = norm.sites.counts.max(axis=1).astype(int).tolist()
    about = {
        "Formula": coding.basis.formula,
        "Age": coding.basis.age,
        "Curve": "smooth" if coding.basis.is_smooth else "formula",
        "Spread": "smooth" if coding.basis.spread_varies else "constant",
        "Ranges": {name: coding.basis.limits(name) for name in coding.basis.ranges},
        "NarrowerRanges": stored.narrower,
        "Levels": coding.basis.levels,
        "People": stored.people,
        "SiteColumn": coding.site,
        "PeopleBySite": dict(zip(coding.sites, sizes, strict=True)),
        "CalibratedSites": stored.calibrated,
        "Elements": places.elements,
        "Places": int(places.used.sum()),
        "Components": norm.components,
        "Threshold": stored.threshold,
        "Alpha": ALPHA,
    }
    return write_model(folder, arrays, about, _KIND)


def load_norm(folder: Path) -> StoredNorm:
    """Refuses one that is damaged, or from a later release."""
    with open_model(folder, _KIND) as (arrays, _):
        if (version := int(arrays.get("norm_version", 1))) > _VERSION:
            raise InputError(
                f"the norm has version {version}; this release reads up to {_VERSION}. Upgrade "
                "morphosphere."
            )
        parts = {
            part: kind(*(arrays[f"{part}_{name}"] for name in kind._fields))
            for part, kind in _PARTS.items()
        }
        parts |= {name: arrays[name] for name in _ARRAYS}
        parts |= {name: arrays[name].item() for name in _NUMBERS}
        own, used = json.loads(str(arrays["settings"])), np.asarray(arrays["used"], bool)
        ranges = arrays["ranges"]
        if version == 1:
            own["basis"]["spread_bends"] = 2
        parts["doubts"] = arrays["doubts"] if version > 1 else 0 * parts["spreads"].weights
    coding = NormCoding(NormBasis(**own["basis"]), own["site"], own["sites"])
    coverage = Coverage(coding.basis, ranges)
    places = NormPlaces(own["elements"], used, own["about"])
    return StoredNorm(
        Norm(**parts), coding, places, coverage, own["threshold"], own["people"], own["calibrated"]
    )
