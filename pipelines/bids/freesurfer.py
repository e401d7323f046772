"""Subject folders of FreeSurfer and FastSurfer."""

import re
from pathlib import Path

from morphosphere.pipelines.bids.folders import (
    child,
    names_in,
    once_a_plan,
    probed,
    sessions_in,
    subject_folder,
)
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.bids.plan import Inputs
from morphosphere.stats.people import Visit

# sMRIPrep and fMRIPrep name one reconstruction of several sessions ses-1-2, or ses-multi-32b3.
_COMBINED = re.compile(r"sub-[A-Za-z0-9]+_ses-([A-Za-z0-9]+(?:-[A-Za-z0-9]+)+)")
_FOLDER = re.compile(
    rf"(sub-)?[A-Za-z0-9+]+(_[a-z]+-[A-Za-z0-9+]+)*(\.long\..+)?|{_COMBINED.pattern}"
)
_SUBJECT = re.compile(r"(?:sub-)?([A-Za-z0-9+]+)")
_FASTSURFER_LOGS = ("recon-surf.log", "deep-seg.log")
_FASTSURFER_VERSION = r"v?(\d+\.\d+\.\d+[\w.-]*)(?:\+\w+)?(?: \(.*\))?\s*$"


@once_a_plan
def folder_names(root: Path) -> dict[str, list[str]]:
    """Each subject's folders: ``sub-01``, ``sub-01_ses-1``, its long form, or plain ``01``."""
    names: dict[str, list[str]] = {}
    # Some sites keep one subjects folder per session.
    for parent in (root, *sessions_in(root)):
        prefix = "" if parent is root else f"{parent.name}/"
        for name in names_in(parent):
            if (named := _SUBJECT.match(name)) and not name.startswith("fsaverage"):
                names.setdefault(named[1], []).append(prefix + name)
    return names


def folders_of(root: Path, subject: str) -> list[Path]:
    """All that are named for this subject, whatever they hold."""
    return [subject_folder(root, name) for name in folder_names(root).get(subject, ())]


def misnamed(root: Path, subject: str) -> list[Path]:
    """Reconstructions such as ``sub-01_old``, whose name does not say which scan they are."""
    odd = (folder for folder in folders_of(root, subject) if not _FOLDER.fullmatch(folder.name))
    return [folder for folder in odd if "surf" in names_in(folder) and not _is_base(folder)]


def candidates(root: Path, subject: str, kind: type[Inputs]) -> list[Inputs]:
    """Every reconstruction of a subject. Longitudinal bases get the stream "base".

    One that combines several sessions belongs to none of them.
    """
    found = []
    for origin, entities, stream in _reconstructions(root, subject):
        session = "" if "-" in (named := entities.get("ses", "")) else named
        found.append(kind(Visit(subject, session), root, origin, entities, stream))
    return found


@once_a_plan
def _reconstructions(root: Path, subject: str) -> list[tuple[Path, dict[str, str], str]]:
    folders = folders_of(root, subject)
    bases = {folder.name.partition(".long.")[2] for folder in folders}
    fastsurfer_visits = {
        name for folder in folders for name in _text(child(folder, "base-tps.fastsurfer")).split()
    }
    found = []
    # FastSurfer links TIMEPOINT.long.BASE to each visit, for FreeSurfer's tools.
    aliases = tuple(f"{visit}.long." for visit in fastsurfer_visits)
    for folder in folders:
        if not _FOLDER.fullmatch(folder.name) or (
            folder.name.startswith(aliases) and folder.is_symlink()
        ):
            continue
        tops = (folder, *sessions_in(folder))
        for origin in (path for top in tops for path in (top, child(top, "anat")) if path):
            if names_in(origin).keys().isdisjoint(("surf", "scripts", "mri")):
                continue
            parts = [part.partition(".long.")[0] for part in origin.parts[len(root.parts) :]]
            stream = "cross-sectional"
            if ".long." in folder.name or folder.name in fastsurfer_visits:
                stream = "longitudinal"
            elif folder.name in bases or _is_base(origin):
                stream = "base"
            entities = parse_name("_".join(parts))[0] | {"sub": subject}
            if combined := _COMBINED.fullmatch(folder.name):
                entities["ses"] = combined[1]
            found.append((origin, entities, stream))
    return found


@once_a_plan
def program(root: Path, origin: Path) -> str:
    """What made the surfaces, from its logs; without them, only the folder can tell."""
    scripts = origin / "scripts"
    stamp = _text(scripts / "build-stamp.txt")
    version = re.search(r"-v?(\d+\.\d+\.\d+)", stamp) or re.search(r"-((?:dev|stable)\S*)", stamp)
    freesurfer = f"FreeSurfer {version[1]}" if version else None
    if other := _fastsurfer(scripts) or _clinical(scripts):
        return f"{other} with {freesurfer}" if freesurfer else other
    return freesurfer or f"the folder {root.name}"


def _fastsurfer(scripts: Path) -> str | None:
    """Each run adds its version to the logs, so the last one counts."""
    for name, start in {"build.log": "^", "deep-seg.log": "^Version: "}.items():
        if versions := re.findall(start + _FASTSURFER_VERSION, _text(scripts / name), re.MULTILINE):
            return f"FastSurfer {versions[-1]}"
    return "FastSurfer" if any(probed(scripts, name) for name in _FASTSURFER_LOGS) else None


def _clinical(scripts: Path) -> str | None:
    return "recon-all-clinical" if probed(scripts, "recon-all-clinical.log") else None


def _text(path: Path | None) -> str:
    return path.read_bytes().decode(errors="replace") if path and path.is_file() else ""


def _is_base(folder: Path) -> bool:
    return any(name.startswith("base-tps") for name in names_in(folder))
