"""Find numbers that are no measurements: codes for missing values, and absent regions."""

import re
from collections.abc import Sequence

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.stats.noise import is_head_size
from morphosphere.stats.units import require_alike_sizes

_CODE = re.compile(r"(-9|-?(99+[78]?|777+|888+))(\.0)?")
_NEGATIVE_CODE = re.compile(r"-([1-9]|([6-9])\2+|9+[78])(\.0)?")
_ZERO, _NINE = re.compile(r"0(\.0)?"), re.compile(r"9(\.0)?")
_QUALIFIER = "(at|in|scan|mri|baseline|bl|visit|years?|yrs?|months?|days?|weeks?|cm|kg|m|total)*"
_POSITIVE = re.compile(f"(interview|{_QUALIFIER})(age|height|weight|bmi|(fs|v|p)?iq){_QUALIFIER}")
_NOT_NEGATIVE = re.compile(f"{_QUALIFIER}(of)?(edu|educ|education|duration|mmse|moca){_QUALIFIER}")
# As FreeSurfer, ENIGMA and our own tables name what an existing region always has.
_THICKNESS = re.compile(r"(^|[\W_])(thickness|thickavg|thick)(_mean|_mm)?$")
_OF_A_REGION = re.compile(
    r"^[lr]h[\W_].*_(area|volume|thicknessstd|meancurv|gauscurv)$|_surfavg$"
    r"|^(area(_mm2)?|surfarea|grayvol|numvert|thickstd)$"
    r"|^((left|right|[lr]h?)[\W_]?)?(hippocampus|amygdala|thalamus([\W_]proper)?|caudate|putamen"
    r"|pallidum|accumbens([\W_]area)?|ventraldc|lateral.ventricle|inf.lat.vent|[34]..?.ventricle"
    r"|brain.?stem|cerebellum.(cortex|white.matter))(_vol(ume)?)?$"
)
_THICKEST_MM, _RARE = 10, 0.3


def refuse_codes(name: str, cells: Sequence[str], places: Sequence[str]) -> None:
    """Refuse a number that stands for a missing value. Written with two decimals, it is real."""
    values, word = np.array(cells, float), re.sub(r"[\W_]", "", name.casefold())

    def those(code: re.Pattern[str]) -> Booleans:
        return np.array([bool(code.fullmatch(cell)) for cell in cells], bool)

    positive = bool(_POSITIVE.fullmatch(word)) or is_head_size(name)
    named = positive or bool(_NOT_NEGATIVE.fullmatch(word))
    far, negative, zero, nine = map(those, (_CODE, _NEGATIVE_CODE, _ZERO, _NINE))
    rest = np.unique(values[~(far | negative)])
    if len(rest) < 2:
        return
    gaps, span = np.maximum(rest[0] - values, values - rest[-1]), np.ptp(rest)
    codes = far & (gaps > 2 * span)
    # On a scale that runs through zero, negative numbers follow on from the others.
    if rest[0] >= 0 and 0 < len(np.unique(values[negative])) <= 3:
        apart = gaps[negative].min() > 1.5 * np.median(np.diff(rest))
        if named and (apart or (len(rest) > 4 and not np.ptp(values[negative]))):
            codes |= negative
        elif apart and negative.mean() < _RARE:
            codes |= negative & (gaps > span / 4)
    if (
        positive
        and rest[0] == 0
        and len(rest) > 3
        and rest[1] > max(5 * np.median(np.diff(rest)), span / 10)
    ):
        codes |= zero & (zero.mean() < _RARE)
    if set(values[~nine]) in ({0, 1}, {1, 2}) and nine.mean() < _RARE:
        codes |= nine
    if codes.any():
        row, others = int(codes.argmax()), values[~codes]
        raise InputError(
            f"{places[row]}, column {name}: {cells[row]} looks like a code for a missing value: "
            f"the others are {others.min():g} to {others.max():g}. Write n/a, or "
            f"{values[row]:.2f} if it is real."
        )
    if is_head_size(name):
        require_alike_sizes([f"{name} on {place}" for place in places], values)


def regional_values(name: str, values: Floats, places: Sequence[str]) -> Floats:
    """One measure of one region in all scans, with NaN for the zeros that say it is absent.

    A zero counts as that in a thickness, area or volume of a region that every brain has, and
    wherever it lies far below all other values. Signed values, and lesions, keep theirs.
    """
    others = values[np.isfinite(values) & (values != 0)]
    middle = np.median(others) if len(others) else 0.0
    spread = 1.4826 * np.median(np.abs(others - middle)) if len(others) else 0.0
    is_thickness = bool(_THICKNESS.search(name.casefold()))
    named = is_thickness or bool(_OF_A_REGION.search(name.casefold()))
    clear = len(others) > 4 and middle > (2 if named else 4) * spread > 0
    far = np.abs(values - middle) > 20 * spread
    wrong = np.isin(np.abs(values), [99, 999, 9999, 99999]) & far & (len(others) > 4 and spread > 0)
    if clear:
        wrong |= (values < 0) & (named | np.isin(values, [-1, -9, -99, -999, -9999]))
        wrong |= (values > _THICKEST_MM) & (is_thickness and middle < _THICKEST_MM / 2)
    if wrong.any():
        row, rest = int(wrong.argmax()), values[~wrong & (values != 0)]
        raise InputError(
            f"{places[row]}, column {name}: {values[row]:g} cannot have been measured: the others "
            f"are {np.nanmin(rest):g} to {np.nanmax(rest):g}. Correct it, or write n/a."
        )
    if (others < 0).any():
        return values
    absent = named or (clear and others.min() > 2 * spread and len(np.unique(others)) > 10)
    return np.where(values == 0, np.nan, values) if absent else values
