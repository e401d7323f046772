"""Which space a file says that it lies in, and whether different people can share that space."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.images import Header

STUDY = "study"
# The standard template identifiers of BIDS, with the deprecated ones.
_STANDARD = re.compile(
    r"(ICBM452(Air|Warp5)Space|IXI549Space|fsaverage([3-6]|[Ss]ym)?|fsLR|MNIColin27|MNI152Lin"
    r"|MNI152NLin(2009[abc]|6)(Sym|Asym)|MNI305|NIHPD|OASIS30(AntsOASISAnts|Atropos)|Talairach"
    r"|UNCInfant([012]V2[123])?)(\+\w+)?"
)
_PERSONAL = re.compile(
    r"(t[12]w?|flair|orig|anat|acpc|(fs)?native|individual|subject|scanner|dwi(ref)?|dti|diff\w*"
    r"|b0|bold(ref)?|func|epi)",
    re.IGNORECASE,
)
_FRAMES = {1: "scanner", 2: "aligned", 3: "Talairach", 4: "MNI152", 5: "template"}


def is_standard(space: str | None) -> bool:
    """Whether BIDS lists it as a template. Any other label may be each person's own space."""
    return bool(_STANDARD.fullmatch(space or ""))


def is_personal(space: str | None) -> bool:
    """Whether the label is one that programs give to a person's own space."""
    return bool(_PERSONAL.fullmatch(space or ""))


def entity(path: Path, key: str) -> str | None:
    """The label of a BIDS entity in a file's name."""
    found = re.search(rf"(?:^|_){key}-([A-Za-z0-9+]+)", path.name)
    return found[1] if found else None


def with_cohort(space: str, cohort: str | None) -> str:
    """The templates of different ages share a label, but not a space."""
    return f"{space}+{cohort}" if cohort else space


def named_space(path: Path) -> str | None:
    """What the name's ``space`` and ``cohort`` say."""
    return (space := entity(path, "space")) and with_cohort(space, entity(path, "cohort"))


def header_space(header: Header) -> str:
    """The space that we noted in the header, or else what its sform or qform code calls it."""
    own = header.layout.header
    codes = [int(own[f"{x}form_code"]) for x in "sq"] if hasattr(own, "get_sform") else []
    frame = next(filter(None, map(_FRAMES.get, codes)), "scanner")
    return str(header.notes.get("Space", frame))


def common_space(owners: Mapping[Path, str]) -> str | None:
    """The space that the names of images give, if they are to be compared as they lie."""
    named = {space: path for path in owners if (space := named_space(path))}
    if len(named) > 1:
        raise InputError(
            f"the images lie in different spaces, by their names: {some_of(named.values())}. "
            "Bring them to one template."
        )
    for space, path in named.items():
        if is_personal(space) and len(set(owners.values())) > 1:
            raise InputError(
                f"{path} lies in space-{space}, which is each person's own, so a voxel is not the "
                "same place in different people. Register the images to a template, as odf-align "
                "does."
            )
    return next(iter(named), None)


def reached_space(image: Path, transforms: Sequence[Path]) -> str | None:
    """Where transforms in ANTs' order lead, by their names. Refuses one that leads to the start."""
    space = entity(image, "space")
    for path in reversed(transforms):
        source, target = entity(path, "from"), entity(path, "to")
        if entity(path, "mode") == "points":
            source, target = target, source
        is_backward = target == space or (is_standard(source) and is_personal(space))
        if space and source not in (None, space) and is_backward:
            raise InputError(
                f"{path} moves images from {source} to {target}, by its name, but {image.name} "
                f"would then lie in {space}. Give the transform that starts there."
            )
        space = target
    return space
