"""Say why a file could not be read, going by what its first bytes show it to be."""

import re
from json import JSONDecodeError
from pathlib import Path
from tomllib import TOMLDecodeError

from morphosphere.io.packs import find_packed

_LONGEST_DETAIL = 160
_RESTORE = "Download or copy it again."
# What a file starts with, the endings that suit it, and what to say under any other name.
_KINDS = (
    (rb"\x1f\x8b", (".gz", ".mgz"), "is compressed with gzip, which its name does not say."),
    (rb"(?i)\s*<(!doctype html|html|head|body)", (), f"is a web page. {_RESTORE}"),
    (rb"version https://git-lfs", (), "is a Git LFS pointer. Run `git lfs pull`."),
    (rb"\0{500}", (), f"starts with nothing but zeros. {_RESTORE}"),
    (rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(\[Content_T|xl/|docProps|_rels|mimetype)", (),
     "is a spreadsheet or document. Save it as tab-separated text."),
    (rb"PK\x03\x04", (".npz",), "is a zip archive."),
    (rb"\x93NUMPY", (".npy",), "is a NumPy array, whose name should end in .npy."),
    (rb".{344}n\+1\0|.{4}n\+2\0", (".nii",), "is an uncompressed NIfTI image (.nii)."),
    (rb".{128}DICM", (), "is a DICOM file. Convert it, for example with dcm2niix."),
    (rb"mrtrix image", (".mif",), "is an uncompressed MRtrix image (.mif)."),
    (rb"\xff\xff[\xfd-\xff]", (), "is a FreeSurfer surface or map."),
    (rb"<\?xml.*<GIFTI", (".gii",), "is an uncompressed GIFTI file (.gii)."),
    (rb"(<\?xml[^>]*>\s*)?<VTKFile", (".vtp", ".vtu"), "is a VTK XML file (.vtp or .vtu)."),
    (rb"# vtk DataFile", (".vtk",), "is a legacy VTK file (.vtk)."),
    (rb"ply\r?\n", (".ply",), "is a PLY mesh (.ply)."),
    (rb"OFF\s", (".off",), "is an OFF mesh (.off)."),
    (rb"P( +[\d.]+){6}\s", (), "is an MNI object, as CIVET writes. Convert it to GIFTI."),
    (rb"#!ascii version of", (), "is FreeSurfer's text surface. Convert it with mris_convert."),
    (rb"\xff\xfe.\0|\xfe\xff\0", (), "is text in UTF-16. Save it as UTF-8."),
)  # fmt: skip


def diagnosis(path: Path, expected: str, error: Exception) -> str:
    """One line to follow the file's name, given what a parser raised."""
    if isinstance(error, PermissionError):
        return "cannot be opened: permission is denied."
    if packed := find_packed(path):
        return f"cannot be read as {expected} from {packed.pack.name}, which may be damaged."
    with path.open("rb") as file:
        start = file.read(1024)
    for pattern, endings, verdict in _KINDS:
        if re.match(pattern, start, re.DOTALL) and not path.name.lower().endswith(endings):
            return f"cannot be read as {expected}: it {verdict}"
    if isinstance(error, UnicodeDecodeError) and b"\0" not in start:
        line = error.object[: error.start].count(b"\n") + 1
        return f"cannot be read as {expected}: line {line} is not UTF-8. Save it as UTF-8."
    detail = " ".join(str(error).split()).rstrip(".")[:_LONGEST_DETAIL]
    if isinstance(error, JSONDecodeError | TOMLDecodeError):
        return f"is not valid {expected}: {detail}."
    return f"cannot be read as {expected}; it may be truncated or of another kind ({detail})."
