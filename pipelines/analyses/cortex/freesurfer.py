"""Subject folders of FreeSurfer and FastSurfer."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from morphosphere.io.files import link_text
from morphosphere.pipelines.bids.candidates import SIDES, Candidate
from morphosphere.pipelines.bids.folders import (
    child,
    names_in,
    probed,
    remembered,
    sessions_in,
    subject_folder,
)
from morphosphere.pipelines.bids.names import Scan, as_label, parse_name
from morphosphere.workflows.cortex import Hemisphere

_DEFAULT_ATLASES = ("aparc", "aparc.DKTatlas.mapped", "aparc.DKTatlas")
_TEMPLATES = ("fsaverage", "fsaverage6", "fsaverage5")
# sMRIPrep and fMRIPrep name one reconstruction of several sessions ses-1-2, or ses-multi-32b3.
_COMBINED = re.compile(r"sub-[A-Za-z0-9]+_ses-([A-Za-z0-9]+(?:-[A-Za-z0-9]+)+)")
_FOLDER = re.compile(
    rf"(sub-)?[A-Za-z0-9+]+(_[a-z]+-[A-Za-z0-9+]+)*(\.long\..+)?|{_COMBINED.pattern}"
)
_SUBJECT = re.compile(r"(?:sub-)?([A-Za-z0-9+]+)")
_FASTSURFER_LOGS = ("recon-surf.log", "deep-seg.log")
_FASTSURFER_VERSION = r"v?(\d+\.\d+\.\d+[\w.-]*)(?:\+\w+)?(?: \(.*\))?\s*$"
_REFINEMENTS = ("T2", "FLAIR")


@remembered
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
    return [subject_folder(root, name) for name in folder_names(root).get(subject, ())]


def misnamed(root: Path, subject: str) -> list[Path]:
    """Reconstructions such as ``sub-01_old``, whose name does not say which scan they are."""
    odd = (folder for folder in folders_of(root, subject) if not _FOLDER.fullmatch(folder.name))
    return [folder for folder in odd if "surf" in names_in(folder) and not _is_base(folder)]


def candidates(root: Path, subject: str) -> list[Candidate]:
    """Every reconstruction of a subject. Longitudinal bases get the stream "base".

    One that combines several sessions belongs to none of them.
    """
    found = []
    for origin, entities, stream in _reconstructions(root, subject):
        session = None if "-" in entities.get("ses", "") else entities.get("ses")
        found.append(Candidate(Scan(subject, session), root, origin, entities, stream))
    return found


@remembered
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


def add_files(candidate: Candidate, atlases: Sequence[str]) -> None:
    candidate.program = program(candidate.root, candidate.origin)
    surf, label = candidate.origin / "surf", candidate.origin / "label"
    for hemi in SIDES:
        prefix = f"{hemi.lower()}h."
        if not (white := probed(surf, f"{prefix}white")):
            continue
        found = ((n, probed(label, f"{prefix}{n}.annot")) for n in atlases or _DEFAULT_ATLASES)
        own = dict(islice(((name, path) for name, path in found if path), len(atlases) or 1))
        names = atlases or list(own) or _DEFAULT_ATLASES[:1]
        carried = {
            as_label(name): path
            for name in names
            if name not in own and (path := _on_template(candidate.root, f"{prefix}{name}.annot"))
        }
        candidate.hemispheres.append(
            Hemisphere(
                hemi,
                white,
                pial=_pial(candidate, surf, prefix),
                registered_sphere=probed(surf, f"{prefix}sphere.reg"),
                thickness=probed(surf, f"{prefix}thickness"),
                sulc=probed(surf, f"{prefix}sulc"),
                cortex=probed(label, f"{prefix}cortex.label"),
                atlases={as_label(name): own[name] for name in names if name in own},
                template_atlases=carried,
            )
        )


@remembered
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


@remembered
def _on_template(root: Path, name: str) -> Path | None:
    paths = (root / folder / "label" / name for folder in _TEMPLATES)
    return next((path for path in paths if path.is_file() and link_text(path) is None), None)


def _pial(candidate: Candidate, surf: Path, prefix: str) -> Path | None:
    """``pial`` is a link to the last of pial.T1, pial.T2 and pial.FLAIR, and copies break it."""
    pial = surf / f"{prefix}pial"
    target = link_text(pial)
    if (target is None and pial.exists() and pial.stat().st_size) or "annex/" in (target or ""):
        return pial
    refined = [
        kind
        for kind in _REFINEMENTS
        if (target or "").endswith(kind)
        or probed(surf, f"{prefix}pial.{kind}")
        or probed(surf, f"{prefix}wo{kind}.pial")
        or probed(candidate.origin / "mri", f"{kind}.mgz")
    ]
    substitute = probed(surf, f"{prefix}pial.{refined[0] if refined else 'T1'}")
    fault = (
        "a dangling link" if pial.is_symlink() else "a text stub" if target else "missing or empty"
    )
    if substitute and len(refined) <= 1:
        candidate.notes.append(f"{pial.name} is {fault}; {substitute.name} is used.")
        return substitute
    if refined and (probed(surf, pial.name) or probed(surf, f"{prefix}pial.T1")):
        candidate.problems.append(
            f"{pial} is {fault}, and {prefix}pial.T1 cannot stand in, because there is a "
            f"{' and a '.join(refined)} refinement. Restore {pial.name}."
        )
        return None
    return probed(surf, pial.name)
