"""What the names of surface files say about their side, template and measure."""

import re
from pathlib import Path

from morphosphere.core.sides import side_of

FSAVERAGE, FSLR, UNREGISTERED = "fsaverage", "fsLR", "nothing"
UNSTATED = "an unstated template"
# In order of trust: a name may mention a side in passing as well.
_SIDES = (
    r"^([lr])h\.",
    r"(?:^|_)hemi-([LR]|left|right)[_.]",
    r"(?:^|\.)([LR])\.",
    r"[._-]([lr])h[._]|^([lr])h[_-]",
    r"^(?!.*(?:left.*right|right.*left)).*[._-](left|right)\.",
)
_FSAVERAGE = r"fsaverage\d?|fsavg\d?"
_OTHER_TEMPLATES = r"fsaverage_?sym|dhcpA?sym|onavg|civet|MEBRAINS|Yerkes19"
_NO_TEMPLATE = ("fsnative", "native", "T1w", "individual")
# The first that fits says to what a sphere is registered.
_REGISTRATIONS = (
    (r"deformed[_-]to[_-]fsaverage(?!_?sym)", FSAVERAGE),
    (r"fsaverage_?sym", "fsaverage_sym"),
    (r"MSM(sulc|all)|to[_-]fs_?LR|reg_LR|k_fs_?LR|fs_?LR\d+k|sphere\.rot\.", FSLR),
    (r"^([lr]h)\.(?!\1)[lr]h\.sphere|sphere\.left_right", "the other hemisphere"),
    (r"sphere\.reg(?![a-z])|desc-reg_|k_fs_[LR]\.", FSAVERAGE),
    (
        r"^[lr]h\.q?sphere(\.nofix|\.sub-.*)?((\.surf)?\.gii|\.vtk)?$|\.sphere\.native\.",
        UNREGISTERED,
    ),
    (r"_hemi-[LR](_space-[a-z1]+)?(_desc-preproc)?_sphere\.surf\.gii$", UNREGISTERED),
)
_THICKNESS = re.compile(r"^[lr]h\.thickness$|_hemi-[LR]_thickness\.shape\.gii$")


def side(path: Path) -> str | None:
    """L or R, from names such as lh.white, sub-01_hemi-L_pial.surf.gii or 100307.L.sulc.gii."""
    for pattern in _SIDES:
        if found := re.search(pattern, path.name):
            return side_of("".join(found.groups("")))
    return None


def measure_name(path: Path) -> str:
    """What a map is called: thickness, for lh.thickness or sub-01_thickness.shape.gii."""
    return re.sub(r"^[lr]h\.", "", path.name).split(".")[0].rpartition("_")[2]


def is_thickness(path: Path) -> bool:
    """Whether it is named as a reconstruction's own thickness, and not as something made of it."""
    return bool(_THICKNESS.search(path.name))


def registration(path: Path) -> str | None:
    """The template that a sphere is registered to, or UNREGISTERED; None if it is not said."""
    for key in ("space", "tpl"):
        if (label := _entity(path, key)) and label not in _NO_TEMPLATE:
            return _template(label) or label
    if (label := _entity(path, "to")) and not label.startswith(("fs", "native")):
        return label
    fitting = (said for pattern, said in _REGISTRATIONS if re.search(pattern, path.name, re.I))
    said = next(fitting, None)
    # In a template's own folder, both lh.sphere and lh.sphere.reg are that template's.
    is_own = re.fullmatch(r"[lr]h\.sphere(\.reg)?(\.surf)?(\.gii)?", path.name)
    return (_subject_template(path) if is_own else None) or said


def vertex_order(path: Path) -> str | None:
    """The template whose vertices a file has, if it is said."""
    name = path.name
    if "sphere" in name and not _entity(path, "tpl") and not _entity(path, "den"):
        # Its space says where its vertices have been moved to, not whose they are.
        name = re.sub(r"space-[^_.]+|^[lr]h\..*", "", name)
    if re.search(r"\dk_fs_?LR|fs_?LR_?\d+k", name, re.I):
        return FSLR
    if re.search(r"\dk_fs_[LR]\.", name):
        return FSAVERAGE
    words = re.findall(r"fsaverage_sym|fs_LR|[A-Za-z\d]+", _entity(path, "tpl") or name)
    if named := next(filter(None, map(_template, words)), None):
        return named
    return _subject_template(path)


def _subject_template(path: Path) -> str | None:
    """The template that a file belongs to, if it lies in FreeSurfer's folder of one."""
    is_in_subject = path.parent.name in ("surf", "label") and re.match(r"[lr]h\.", path.name)
    return _template(path.parent.parent.name) if is_in_subject else None


def _entity(path: Path, key: str) -> str | None:
    found = re.search(rf"(?:^|_){key}-([A-Za-z\d]+)", path.name)
    return found[1] if found else None


def _template(word: str) -> str | None:
    if re.fullmatch(_FSAVERAGE, word, re.I):
        return FSAVERAGE
    if re.fullmatch(r"fs_?LR(\d+k)?", word, re.I):
        return FSLR
    return (
        word.lower().replace("gesym", "ge_sym")
        if re.fullmatch(_OTHER_TEMPLATES, word, re.I)
        else None
    )
