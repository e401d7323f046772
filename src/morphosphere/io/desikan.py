"""The regions of FreeSurfer's aparc, and their numbers in an aparc+aseg volume."""

from morphosphere.core.labels import Region, numbered_region

# A region's number in the volume is its place here, plus its hemisphere's offset.
OFFSETS = {"L": 1000, "R": 2000}
NAMES = (
    *("unknown", "bankssts", "caudalanteriorcingulate", "caudalmiddlefrontal", "corpuscallosum"),
    *("cuneus", "entorhinal", "fusiform", "inferiorparietal", "inferiortemporal"),
    *("isthmuscingulate", "lateraloccipital", "lateralorbitofrontal", "lingual"),
    *("medialorbitofrontal", "middletemporal", "parahippocampal", "paracentral"),
    *("parsopercularis", "parsorbitalis", "parstriangularis", "pericalcarine", "postcentral"),
    *("posteriorcingulate", "precentral", "precuneus", "rostralanteriorcingulate"),
    *("rostralmiddlefrontal", "superiorfrontal", "superiorparietal", "superiortemporal"),
    *("supramarginal", "frontalpole", "temporalpole", "transversetemporal", "insula"),
)
CORTICAL = tuple(name for name in NAMES if name not in ("unknown", "corpuscallosum"))
# The DKT atlas has the same numbers, but shares these regions out among their neighbours.
NOT_IN_DKT = ("bankssts", "frontalpole", "temporalpole")


def _colour(key: int) -> tuple[float, float, float, float]:
    """With hue alone, the neighbours along the cingulate would look alike."""
    red, green, blue = (
        part * (0.6 + 0.125 * (key % 5)) for part in numbered_region(key).colour[:3]
    )
    return red, green, blue, 1.0


REGIONS = {key: Region(name, _colour(key)) for key, name in enumerate(NAMES)}
