"""Read people's values at a stored norm's places, and refuse those that are not of its kind."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.stats.impossible import regional_values
from morphosphere.stats.units import in_other_unit, size_beside
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.measurements import Measurements
from morphosphere.studies.norms.stored import StoredNorm

# A place has a size of its own if its mean lies this many spreads above zero.
_CLEAR = 4
_STAND_INS = special.ndtri(np.arange(1, 20) / 20)


class NormReader:
    """``numbers`` has each of the measurements' elements' place in the norm, or -1."""

    def __init__(self, stored: StoredNorm, measured: Measurements) -> None:
        norm, self._measured = stored.norm, measured
        self.numbers = stored.places.numbers_in(measured)
        if (found := measured.shape[1]) != norm.components:
            raise InputError(
                f"the norm has {norm.components} value(s) at each place, but "
                f"{measured.scans[0].data[0]} has {found}."
            )
        self._means, self._sd = (own.reshape(-1, found) for own in (norm.means.level, norm.sd))
        self._is_sized = self._means > _CLEAR * self._sd
        self._regions = None if measured.space.measure else self._judged_regions(stored)

    def read(self, scans: list[EnrolledScan]) -> Floats:
        """(scans, places, components), with NaN where there are no values."""
        if self._regions:
            return np.array([self._regions[scan] for scan in scans])
        values, usual = self._gathered(scans), self._means[self._is_sized]
        if usual.size:
            sizes = [size_beside(own[self._is_sized], usual) for own in values]
            _require_unit([scan.visit for scan in scans], np.array(sizes))
        return values

    def _gathered(self, scans: list[EnrolledScan]) -> Floats:
        values, has_place = self._measured.read(scans), self.numbers >= 0
        result = np.full((len(values), *self._means.shape), np.nan, values.dtype)
        result[:, self.numbers[has_place]] = values[:, has_place]
        return result

    def _judged_regions(self, stored: StoredNorm) -> dict[EnrolledScan, Floats]:
        """A few rows cannot show a code or an absent region, so the norm's people stand by."""
        scans, names = self._measured.scans, stored.places.names
        values, measures = self._gathered(scans), stored.places.about["Columns"]
        sized = [tuple(own) for own in np.argwhere(self._is_sized)]
        rows = [str(scan.visit) for scan in scans] + ["the norm"] * len(_STAND_INS)
        for place in sized:
            own = np.r_[values[:, *place], self._means[place] + self._sd[place] * _STAND_INS]
            name = " ".join([names[place[0]], *measures[place[1] :][:1]])
            values[:, *place] = regional_values(name, own, rows)[: len(scans)]
        if sized:
            found, usual = values[:, self._is_sized], self._means[self._is_sized]
            pairs = zip(found.T, np.broadcast_to(usual, found.shape).T, strict=True)
            _require_unit([names[k] for k, _ in sized], np.array([size_beside(*p) for p in pairs]))
            _require_unit(rows, np.array([size_beside(own, usual) for own in found]))
        return dict(zip(scans, values, strict=True))


def _require_unit(names: Sequence[object], sizes: Floats) -> None:
    if odd := np.flatnonzero(in_other_unit(sizes)).tolist():
        raise InputError(
            f"the values of {some_of(names[k] for k in odd)} are about {sizes[odd[0]]:.2g} times "
            "those of the norm. Give the norm's measure in its unit, and n/a for one that failed."
        )
