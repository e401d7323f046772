"""Find each scan's surfaces, and say what is missing or wrong."""

from dataclasses import replace

from morphosphere.core.errors import some_of
from morphosphere.core.sides import SIDES
from morphosphere.io.surface_names import FSLR
from morphosphere.pipelines.analyses.cortex import freesurfer, gifti
from morphosphere.pipelines.analyses.cortex.atlases import atlas_name, with_atlases
from morphosphere.pipelines.analyses.cortex.checks import quick_problems
from morphosphere.pipelines.analyses.cortex.fslr import fslr_files
from morphosphere.pipelines.analyses.cortex.job import template_files
from morphosphere.pipelines.analyses.cortex.options import CortexOptions, atlas_file
from morphosphere.pipelines.analyses.cortex.parcellation import parcellation_model
from morphosphere.pipelines.analyses.cortex.surfaces import Surfaces
from morphosphere.pipelines.bids.folders import names_ending
from morphosphere.pipelines.bids.reconstructions import ReconstructionPlan
from morphosphere.workflows.cortex import Hemisphere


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
        """A wrong --template, or fsLR without its files, would fail every scan."""
        template_files(self.options)
        if FSLR in self.options.output_spaces and self.options.level == "participant":
            for hemi in {inputs.hemi for scan in self.scans for inputs in scan.hemispheres}:
                fslr_files(self.options, hemi)

    def complete(self, candidate: Surfaces) -> None:
        """Its hemispheres, without the files that the options ask to make anew."""
        options = self.options
        is_gifti = names_ending(candidate.origin, ".surf.gii")
        names = [atlas_file(value)[0] or atlas_name(value) for value in options.atlas]
        (gifti if is_gifti else freesurfer).add_files(candidate, names)
        if not candidate.hemispheres:
            candidate.problems.append(
                f"{candidate.origin} has neither surf/lh.white nor surf/rh.white."
            )
            return
        found = [with_atlases(_with_content(h), options) for h in candidate.hemispheres]
        candidate.hemispheres = [inputs for inputs, _ in found]
        for inputs, problems in found:
            candidate.problems += problems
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


def _with_content(inputs: Hemisphere) -> Hemisphere:
    """An empty aparc+aseg is none. One that git-annex has dropped is to be fetched."""
    image = inputs.segmentation
    if image and image.is_file() and not image.stat().st_size:
        return replace(inputs, segmentation=None)
    return inputs


def _as_asked(inputs: Hemisphere, options: CortexOptions) -> Hemisphere:
    if options.remap or options.template or not inputs.registered_sphere:
        inputs = replace(inputs, registered_sphere=None, sulc=None)
    return replace(inputs, thickness=None) if options.derive_thickness else inputs


def _notes(inputs: Hemisphere, options: CortexOptions) -> list[str]:
    carried, sampled = inputs.template_atlases, inputs.sampled_atlas
    has_table = inputs.atlases or carried or sampled or options.parcellation_model
    template = "the template's" if inputs.atlas_spheres else "fsaverage's"
    regions = sampled if options.atlas else "aparc, or FastSurfer's DKT atlas,"
    notes = {
        "no registered sphere (sphere.reg), so it is mapped and registered here": not (
            inputs.registered_sphere or options.remap or options.template
        ),
        "no thickness file, so thickness is derived from white and pial": inputs.pial
        and not inputs.thickness,
        "no pial surface, so the measures that need it are missing": not inputs.pial,
        f"no annotation, so {template} {some_of(carried)} is carried over": carried,
        f"no annotation, so {regions} is sampled from its aparc+aseg volume": sampled,
        "no annotation, so that regional table is missing": not (has_table or options.atlas),
    }
    return [
        f"The {SIDES[inputs.hemi]} hemisphere has {text}." for text, holds in notes.items() if holds
    ]
