"""Give a chosen reconstruction its files, and say what is missing or wrong."""

from dataclasses import replace

from morphosphere.core.errors import some_of
from morphosphere.pipelines.analyses.cortex import freesurfer, gifti
from morphosphere.pipelines.analyses.cortex.checks import quick_problems
from morphosphere.pipelines.analyses.cortex.frame_volumes import with_volume
from morphosphere.pipelines.analyses.cortex.parcellation import parcellation_model
from morphosphere.pipelines.analyses.odf import scans as diffusion
from morphosphere.pipelines.analyses.subcortex import anatomy
from morphosphere.pipelines.analyses.subcortex.label_maps import add_structures
from morphosphere.pipelines.bids.candidates import SIDES, Candidate
from morphosphere.pipelines.bids.folders import names_ending, names_in
from morphosphere.pipelines.bids.names import Scan, as_label
from morphosphere.pipelines.options.common import Options
from morphosphere.workflows.cortex import MODEL_ATLAS, Hemisphere


def completed(rivals: list[Candidate], options: Options) -> Candidate:
    candidate = rivals[0]
    if len(rivals) > 1:
        names = (
            "_".join(f"{k}-{v}" for k, v in c.entities.items()) + f" in {c.origin}" for c in rivals
        )
        kind = "T1w images" if candidate.model else "reconstructions"
        candidate.problems.append(
            f"there are {len(rivals)} {kind} of this scan: {some_of(names)}. "
            "Choose one with --bids-filter-file."
        )
        return candidate
    if name := _misplaced_name(candidate):
        candidate.problems.append(f"{candidate.origin} holds files named for {name}.")
        return candidate
    if candidate.series:
        diffusion.add_gradients(candidate, options)
        return candidate
    if candidate.model:
        anatomy.check_image(candidate)
        return candidate
    if candidate.label_maps:
        add_structures(candidate, options)
        return candidate
    is_gifti = names_ending(candidate.origin, ".surf.gii")
    (gifti if is_gifti else freesurfer).add_files(candidate, options.atlas)
    if not candidate.hemispheres:
        candidate.problems.append(
            f"{candidate.origin} has neither surf/lh.white nor surf/rh.white."
        )
        return candidate
    for inputs in candidate.hemispheres:
        candidate.notes += _notes(inputs, options)
        if options.parcellation_model:
            parcellation_model(options.parcellation_model, inputs.hemi)
    candidate.hemispheres = [
        with_volume(_as_asked(inputs, options), candidate, options.bids_dir)
        for inputs in candidate.hemispheres
    ]
    candidate.problems += [p for inputs in candidate.hemispheres for p in quick_problems(inputs)]
    for hemi in sorted(set(SIDES) - {inputs.hemi for inputs in candidate.hemispheres}):
        candidate.notes.append(f"The {SIDES[hemi]} hemisphere is missing.")
    return candidate


def _misplaced_name(candidate: Candidate) -> str | None:
    """Whom the files in an ``anat`` folder are named for, unless the folder is that scan's."""
    place = candidate.origin.parts[len(candidate.root.parts) :]
    if "anat" not in place or "surf" in names_in(candidate.origin):
        return None
    named = Scan(candidate.entities.get("sub", ""), candidate.scan.session).label
    return None if "_".join(place[: place.index("anat")]) == named else named


def _as_asked(inputs: Hemisphere, options: Options) -> Hemisphere:
    if options.remap or options.template or not inputs.registered_sphere:
        inputs = replace(inputs, registered_sphere=None, sulc=None)
    if options.template:
        inputs = replace(inputs, template_atlases={})
    return replace(inputs, thickness=None) if options.derive_thickness else inputs


def _notes(inputs: Hemisphere, options: Options) -> list[str]:
    carried = {} if options.template else inputs.template_atlases
    tables = {*inputs.atlases, *carried, *([MODEL_ATLAS] if options.parcellation_model else [])}
    lacking = [name for name in options.atlas if as_label(name) not in tables]
    notes = {
        "no registered sphere (sphere.reg), so it is mapped and registered here": not (
            inputs.registered_sphere or options.remap or options.template
        ),
        "no thickness file, so thickness is derived from white and pial": inputs.pial
        and not inputs.thickness,
        "no pial surface, so the measures that need it are missing": not inputs.pial,
        f"no annotation, so fsaverage's {some_of(carried)} is carried over": carried,
        f"no annotation {some_of(lacking)}".strip() + ", so that regional table is missing": lacking
        or not tables,
    }
    return [
        f"The {SIDES[inputs.hemi]} hemisphere has {text}." for text, holds in notes.items() if holds
    ]
