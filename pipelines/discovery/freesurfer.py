"""Subject folders of FreeSurfer and FastSurfer."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from morphosphere.io.files import link_text
from morphosphere.pipelines.discovery.candidates import SIDES, Candidate
from morphosphere.pipelines.names import Scan, as_label, parse_name
from morphosphere.workflows.cortex import Hemisphere

_DEFAULT_ATLASES = ("aparc", "aparc.DKTatlas.mapped", "aparc.DKTatlas")
_TEMPLATES = ("fsaverage", "fsaverage6", "fsaverage5")
_FOLDER = re.compile(r"(sub-)?[A-Za-z0-9+]+(_[a-z]+-[A-Za-z0-9+]+)*(\.long\..+)?")
_FASTSURFER_LOGS = ("recon-surf.log", "deep-seg.log")
_REFINEMENTS = ("T2", "FLAIR")


def subject_folders(root: Path) -> dict[str, list[Path]]:
    """Each subject's folders: ``sub-01``, ``sub-01_ses-1``, its long form, or plain ``01``."""
    folders: dict[str, list[Path]] = {}
    # Some sites keep one subjects folder per session.
    for parent in (root, *sorted(root.glob("ses-*"))):
        for folder in sorted(parent.iterdir()):
            named = re.match(r"(?:sub-)?([A-Za-z0-9+]+)", folder.name)
            if named and not folder.name.startswith("fsaverage"):
                folders.setdefault(named[1], []).append(folder)
    return folders


def misnamed(folders: Sequence[Path]) -> list[Path]:
    """Reconstructions such as ``sub-01_old``, whose name does not say which scan they are."""
    odd = (folder for folder in folders if not _FOLDER.fullmatch(folder.name))
    return [
        folder for folder in odd if (folder / "surf").is_dir() and not any(folder.glob("base-tps*"))
    ]


def candidates(root: Path, subject: str, folders: Sequence[Path]) -> list[Candidate]:
    """Every reconstruction in the folders. Longitudinal bases get the stream "base"."""
    bases = {folder.name.partition(".long.")[2] for folder in folders}
    fastsurfer_visits = {
        name
        for folder in folders
        if (listing := folder / "base-tps.fastsurfer").is_file()
        for name in listing.read_text("utf-8", errors="replace").split()
    }
    found = []
    for folder in (folder for folder in folders if _FOLDER.fullmatch(folder.name)):
        for origin in (folder, folder / "anat", *folder.glob("ses-*"), *folder.glob("ses-*/anat")):
            if not any((origin / part).is_dir() for part in ("surf", "scripts", "mri")):
                continue
            parts = [part.partition(".long.")[0] for part in origin.relative_to(root).parts]
            entities = parse_name("_".join(parts))[0] | {"sub": subject}
            stream = "cross-sectional"
            if ".long." in folder.name or folder.name in fastsurfer_visits:
                stream = "longitudinal"
            elif folder.name in bases or any(origin.glob("base-tps*")):
                stream = "base"
            found.append(
                Candidate(Scan(subject, entities.get("ses")), root, origin, entities, stream)
            )
    return found


def add_files(candidate: Candidate, atlases: Sequence[str]) -> None:
    candidate.program = program(candidate)
    for hemi in SIDES:
        prefix = f"{hemi.lower()}h."
        surf, label = candidate.origin / "surf", candidate.origin / "label"
        if not (white := _present(surf / f"{prefix}white")):
            continue
        names = atlases or _DEFAULT_ATLASES
        own = {name: path for name in names if (path := _present(label / f"{prefix}{name}.annot"))}
        if not atlases:
            names = list(own)[:1] or _DEFAULT_ATLASES[:1]
        carried = {
            as_label(name): found
            for name in names
            if name not in own and (found := _on_template(candidate.root, f"{prefix}{name}.annot"))
        }
        candidate.hemispheres.append(
            Hemisphere(
                hemi,
                white,
                pial=_pial(candidate, prefix),
                registered_sphere=_present(surf / f"{prefix}sphere.reg"),
                thickness=_present(surf / f"{prefix}thickness"),
                sulc=_present(surf / f"{prefix}sulc"),
                cortex=_present(label / f"{prefix}cortex.label"),
                atlases={as_label(name): own[name] for name in names if name in own},
                template_atlases=carried,
            )
        )


def program(candidate: Candidate) -> str:
    """What made the surfaces, from the build stamp; without one, only the folder can tell."""
    scripts = candidate.origin / "scripts"
    stamp = scripts / "build-stamp.txt"
    text = stamp.read_text("utf-8", errors="replace") if stamp.is_file() else ""
    version = re.search(r"-v?(\d+\.\d+\.\d+)", text)
    if any(_present(scripts / name) for name in _FASTSURFER_LOGS):
        return f"FastSurfer with FreeSurfer {version[1]}" if version else "FastSurfer"
    return f"FreeSurfer {version[1]}" if version else f"the folder {candidate.root.name}"


def _present(path: Path) -> Path | None:
    """Dangling links count, so that they are reported and not passed over."""
    return path if os.path.lexists(path) else None


def _on_template(root: Path, name: str) -> Path | None:
    paths = (root / folder / "label" / name for folder in _TEMPLATES)
    return next((path for path in paths if path.is_file() and link_text(path) is None), None)


def _pial(candidate: Candidate, prefix: str) -> Path | None:
    """``pial`` is a link to the last of pial.T1, pial.T2 and pial.FLAIR, and copies break it."""
    surf = candidate.origin / "surf"
    pial = surf / f"{prefix}pial"
    target = link_text(pial)
    if (target is None and pial.exists() and pial.stat().st_size) or "annex/" in (target or ""):
        return pial
    refined = [
        kind
        for kind in _REFINEMENTS
        if (target or "").endswith(kind)
        or _present(surf / f"{prefix}pial.{kind}")
        or _present(surf / f"{prefix}wo{kind}.pial")
        or _present(candidate.origin / "mri" / f"{kind}.mgz")
    ]
    substitute = _present(surf / f"{prefix}pial.{refined[0] if refined else 'T1'}")
    fault = (
        "a dangling link" if pial.is_symlink() else "a text stub" if target else "missing or empty"
    )
    if substitute and len(refined) <= 1:
        candidate.notes.append(f"{pial.name} is {fault}; {substitute.name} is used.")
        return substitute
    if refined and (_present(pial) or _present(surf / f"{prefix}pial.T1")):
        candidate.problems.append(
            f"{pial} is {fault}, and {prefix}pial.T1 cannot stand in, because there is a "
            f"{' and a '.join(refined)} refinement. Restore {pial.name}."
        )
        return None
    return _present(pial)
