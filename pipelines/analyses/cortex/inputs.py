"""Find each scan's surfaces, and say what is missing or wrong."""

from dataclasses import replace

from morphosphere.core.errors import some_of
from morphosphere.core.sides import SIDES
from morphosphere.pipelines.analyses.cortex import freesurfer, gifti
from morphosphere.pipelines.analyses.cortex.checks import quick_problems
from morphosphere.pipelines.analyses.cortex.job import template_files
from morphosphere.pipelines.analyses.cortex.options import CortexOptions
from morphosphere.pipelines.analyses.cortex.parcellation import parcellation_model
from morphosphere.pipelines.analyses.cortex.surfaces import Surfaces
from morphosphere.pipelines.bids.folders import names_ending
from morphosphere.pipelines.bids.names import as_label
from morphosphere.pipelines.bids.reconstructions import ReconstructionPlan
from morphosphere.workflows.cortex import MODEL_ATLAS, Hemisphere


class SurfacePlan(ReconstructionPlan[CortexOptions, Surfaces]):
    """The search for surfaces, from FreeSurfer or as GIFTI."""

    inputs, sought = "surfaces", "FreeSurfer folders or *_white.surf.gii"

    def sources(self, subject: str) -> list[list[Surfaces]]:
        """FreeSurfer's folders hold most, so they come first."""
        roots = self.subjects_folders(subject)
        found = (self.in_freesurfer(root, subject, Surfaces) for root in roots)
        whole = [[c for c in own if not freesurfer.is_segmentation_only(c)] for own in found]
        return whole + [gifti.candidates(root, subject) for root in roots]

    def finish(self, others_have_scans: bool) -> None:
        """A wrong --template would fail every scan."""
        template_files(self.options)

    def complete(self, candidate: Surfaces) -> None:
        """Its hemispheres, without the files that the options ask to make anew."""
        options = self.options
        is_gifti = names_ending(candidate.origin, ".surf.gii")
        (gifti if is_gifti else freesurfer).add_files(candidate, options.atlas)
        if not candidate.hemispheres:
            candidate.problems.append(
                f"{candidate.origin} has neither surf/lh.white nor surf/rh.white."
            )
            return
        for inputs in candidate.hemispheres:
            candidate.notes += _notes(inputs, options)
            if options.parcellation_model:
                parcellation_model(options.parcellation_model, inputs.hemi)
        candidate.hemispheres = [
            gifti.with_volume(_as_asked(inputs, options), candidate, options.bids_dir)
            for inputs in candidate.hemispheres
        ]
        candidate.problems += [
            p for inputs in candidate.hemispheres for p in quick_problems(inputs)
        ]
        for hemi in sorted(set(SIDES) - {inputs.hemi for inputs in candidate.hemispheres}):
            candidate.notes.append(f"The {SIDES[hemi]} hemisphere is missing.")


def _as_asked(inputs: Hemisphere, options: CortexOptions) -> Hemisphere:
    if options.remap or options.template or not inputs.registered_sphere:
        inputs = replace(inputs, registered_sphere=None, sulc=None)
    if options.template:
        inputs = replace(inputs, template_atlases={})
    return replace(inputs, thickness=None) if options.derive_thickness else inputs


def _notes(inputs: Hemisphere, options: CortexOptions) -> list[str]:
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
