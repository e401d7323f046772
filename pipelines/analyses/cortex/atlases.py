"""Where each atlas of --atlas comes from: the scan, its aparc+aseg, a template or a file."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.sides import SIDES
from morphosphere.io import templateflow
from morphosphere.io.files import require_content
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.hcp import is_cifti
from morphosphere.io.surface_names import FSAVERAGE
from morphosphere.io.surfaces import hemisphere, read_labels, vertex_order
from morphosphere.io.volumes import shared_label_map
from morphosphere.pipelines.analyses.cortex.options import CortexOptions, atlas_file
from morphosphere.pipelines.bids.folders import once_a_plan
from morphosphere.pipelines.bids.names import as_label, parse_name
from morphosphere.pipelines.store.status import Status
from morphosphere.studies.surfaces.fslr import fslr_density, fslr_grid
from morphosphere.studies.surfaces.sampled_labels import held_atlas
from morphosphere.workflows.cortex import MODEL_ATLAS, SAMPLED_ATLASES, Hemisphere

OWN, SAMPLED, CARRIED, MODELLED = "own annotation", "aparc+aseg volume", "template", "trained model"
# TemplateFlow's names for FreeSurfer's annotations.
_ANNOTATIONS = {"aparc": "Desikan", "aparcA2009s": "Destrieux"}
_NO_PART_OF_NAME = re.compile(
    r"[lr]h?|left|right|fs|lr|fslr\w*|fsaverage\d?|\d+k|annot|d?label|dseg|gii|gz|nii", re.I
)
_SIDE = re.compile(r"(?<![A-Za-z])([lr]h|[LR]H?|left|right)(?![A-Za-z])")
_OTHER_SIDE = {"lh": "rh", "L": "R", "LH": "RH", "left": "right"}
_OTHER_SIDE |= {right: left for left, right in _OTHER_SIDE.items()}
_FSAVERAGE_SIZES = (10242, 40962, 163842)
# Of the triangles. The finest atlas has borders in a sixth; one in another order, in nearly all.
_MOST_ON_BORDERS = 0.5


def atlas_name(asked: str) -> str:
    """What the outputs call a value of --atlas."""
    given, path = atlas_file(asked)
    if given or path is None:
        return as_label(given)
    entities = parse_name(path.name.split(".")[0])[0]
    words = [entities[key] for key in ("atlas", "seg", "scale") if key in entities]
    words = words or [w for w in re.split(r"[._-]", path.name) if not _NO_PART_OF_NAME.fullmatch(w)]
    if not (name := as_label(" ".join(words))):
        raise InputError(f"{path.name} gives the atlas no name. Write --atlas NAME={path}.")
    return name


def origin_of(status: Status, hemi: str, atlas: str) -> str:
    """Where a processed hemisphere got its regions from."""
    steps = status["Results"]
    if f"{hemi}_atlas_{atlas}" in steps:
        return CARRIED
    if atlas == MODEL_ATLAS and f"{hemi}_parcellate" in steps:
        return MODELLED
    sampled = steps.get(f"{hemi}_sample_labels", {}).get("atlas", "")
    return SAMPLED if sampled == SAMPLED_ATLASES.get(atlas) else OWN


def with_atlases(inputs: Hemisphere, options: CortexOptions) -> tuple[Hemisphere, list[str]]:
    """The hemisphere with all atlases that were asked for, and why any cannot be had.

    Its own annotation goes before its aparc+aseg, and that before the template's.
    """
    asked: dict[str, list[str]] = {}
    for value in options.atlas:
        asked.setdefault(atlas_name(value), []).append(value)
    files = {n: tuple(filter(None, (atlas_file(v)[1] for v in own))) for n, own in asked.items()}
    for name, paths in files.items():
        if 0 < len(paths) < len(asked[name]):
            raise InputError(
                f"{paths[0]} would hide the atlas {name}. Name it otherwise by --atlas NAME=FILE."
            )
    own = {name: path for name, path in inputs.atlases.items() if not files.get(name)}
    carried = {} if options.template else inputs.template_atlases
    wanted = [n for n in asked if not files[n]] if asked else [] if own else ["aparc"]
    sampled = _sampled(wanted, own, carried) if inputs.segmentation else None
    had = {*own, sampled, *[MODEL_ATLAS] * bool(options.parcellation_model)}
    carried = {
        name: path for name, path in carried.items() if name not in had and not files.get(name)
    }
    spheres, problems = dict[str, Path](), []
    for name in (name for name in asked if name not in had and name not in carried):
        found = _on_template(name, files[name], inputs.hemi)
        if options.template:
            found = "an atlas of fsaverage cannot be carried over with --template."
        if isinstance(found, str):
            lack = "cannot have the atlas" if files[name] else "has no annotation"
            problems.append(f"The {SIDES[inputs.hemi]} hemisphere {lack} {name}: {found}")
        else:
            carried[name] = found[0]
            spheres |= {name: found[1]} if found[1] else {}
    needs_volume = sampled or not (own or inputs.cortex)
    chosen = replace(
        inputs,
        atlases=own,
        template_atlases=carried,
        atlas_spheres=spheres,
        segmentation=inputs.segmentation if needs_volume else None,
        sampled_atlas=sampled,
    )
    return chosen, problems


def with_held_atlas(inputs: Hemisphere, options: CortexOptions) -> Hemisphere:
    """Without --atlas, a volume gives the atlas that it holds. A plan has no time to look."""
    if options.atlas or not (inputs.segmentation and inputs.sampled_atlas):
        return inputs
    held = held_atlas(shared_label_map(inputs.segmentation), inputs.hemi)
    return replace(inputs, sampled_atlas=as_label(held)) if held else inputs


def _sampled(wanted: list[str], own: Collection[str], carried: Collection[str]) -> str | None:
    """A volume holds one atlas. It is taken for DKT only if that can be had in no other way."""
    if "aparc" in wanted:
        return None if "aparc" in own else "aparc"
    others = (name for name in wanted if name not in own and name not in carried)
    return next((name for name in others if name in SAMPLED_ATLASES), None)


@once_a_plan
def _on_template(name: str, files: tuple[Path, ...], hemi: str) -> tuple[Path, Path | None] | str:
    """An atlas's labels and sphere, or why there are none. Either holds for every scan."""
    try:
        labels = _from_files(files, hemi) if files else _from_templateflow(name, hemi)
        return labels, _sphere_of(labels, hemi)
    except InputError as error:
        return str(error)


def _from_templateflow(name: str, hemi: str) -> Path:
    """The file of a named atlas, for a hemisphere that has no annotation of that name."""
    if atlas := templateflow.named_atlas(_ANNOTATIONS.get(name, name)):
        return atlas.file(hemi)
    raise InputError(
        f"--atlas takes an annotation of the scan's, a label file, or {templateflow.ATLAS_NAMES}."
    )


def _from_files(files: Sequence[Path], hemi: str) -> Path:
    """Of an atlas's files, that of this hemisphere; or else its partner beside them."""
    for path in files:
        require_content(path)
    sides = {path: hemi if is_cifti(path) else hemisphere(path) for path in files}
    if silent := [path for path, side in sides.items() if side is None]:
        raise InputError(f"{silent[0]} does not say its hemisphere. Put lh. or rh. in its name.")
    if len(own := [path for path, side in sides.items() if side == hemi]) > 1:
        raise InputError(
            f"{own[0]} and {own[1]} get one name. Tell them apart by --atlas NAME=FILE."
        )
    partner = files[0].with_name(_SIDE.sub(lambda side: _OTHER_SIDE[side[0]], files[0].name))
    if not own and (partner == files[0] or not partner.exists()):
        raise InputError(
            f"{files[0]} has no partner of the {SIDES[hemi]} side beside it. Give both."
        )
    return own[0] if own else partner


def _sphere_of(labels: Path, hemi: str) -> Path | None:
    """The sphere that carries an atlas from fsLR, or None for one on fsaverage."""
    hemisphere(labels, given=hemi)
    keys, order = read_labels(labels, hemi=hemi).keys, vertex_order(labels)
    if density := fslr_density(labels, len(keys)):
        return fslr_grid(hemi, density)
    if order not in (None, FSAVERAGE) or len(keys) not in _FSAVERAGE_SIZES:
        raise InputError(
            f"{labels} has {len(keys):,} vertices{f' of {order}' if order else ''}, so it is "
            "neither on fsaverage (10k, 41k or 164k) nor on fsLR (32k, 59k or 164k)."
        )
    if order is None and len(keys) in templateflow.FSLR_DENSITIES:
        # Both templates have this many vertices, but regions are patches only in their own order.
        corners = keys[fsaverage_sphere("164k").faces]
        if np.mean(np.ptp(corners, axis=1) > 0) > _MOST_ON_BORDERS:
            raise InputError(
                f"the regions of {labels} are scattered on fsaverage. If it is on fsLR, put fsLR "
                "in its name."
            )
    return None
