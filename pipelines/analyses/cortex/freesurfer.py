"""The surfaces and annotations in a subject's folder from FreeSurfer or FastSurfer."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from morphosphere.core.sides import SIDES
from morphosphere.io.files import link_text
from morphosphere.pipelines.analyses.cortex.surfaces import Surfaces
from morphosphere.pipelines.analyses.global_files import statistics_in, usable
from morphosphere.pipelines.bids.folders import (
    names_ending,
    names_in,
    once_a_plan,
    probed,
)
from morphosphere.pipelines.bids.freesurfer import program
from morphosphere.pipelines.bids.names import as_label
from morphosphere.workflows.cortex import Hemisphere

_DEFAULT_ATLASES = ("aparc", "aparc.DKTatlas.mapped", "aparc.DKTatlas")
_TEMPLATES = ("fsaverage", "fsaverage6", "fsaverage5")
_REFINEMENTS = ("T2", "FLAIR")


def add_files(candidate: Surfaces, atlases: Sequence[str]) -> None:
    """Give it each hemisphere that has a white surface, with these atlases or the usual one."""
    candidate.program = program(candidate.root, candidate.origin)
    candidate.statistics = statistics_in(candidate.origin, candidate.notes)
    if [path.name for path in candidate.statistics.get("stats", [])] != ["aseg.stats"]:
        volumes = usable(candidate.origin, ["mri/aseg.mgz", "mri/aparc+aseg.mgz"], [])
        candidate.statistics |= {"segmentation": volumes[0]} if volumes else {}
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
                segmentation=_aparc_aseg(candidate),
            )
        )


def _aparc_aseg(candidate: Surfaces) -> Path | None:
    """FastSurfer gives that name to its DKT atlas, whose regions have other borders."""
    mri = candidate.origin / "mri"
    if candidate.program.startswith("FastSurfer") or probed(mri, "aparc.DKTatlas+aseg.mapped.mgz"):
        return None
    return probed(mri, "aparc+aseg.mgz")


@once_a_plan
def _on_template(root: Path, name: str) -> Path | None:
    paths = (root / folder / "label" / name for folder in _TEMPLATES)
    return next((path for path in paths if path.is_file() and link_text(path) is None), None)


def _pial(candidate: Surfaces, surf: Path, prefix: str) -> Path | None:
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


def is_segmentation_only(candidate: Surfaces) -> bool:
    """FastSurfer can stop after its label map, which is no failed reconstruction."""
    return "surf" not in names_in(candidate.origin) and any(
        "aseg" in name for name in names_ending(candidate.origin / "mri", ".mgz")
    )
