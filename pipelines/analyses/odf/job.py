"""One scan's diffusion job: its graph, and the name and sidecar of each product."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from morphosphere.diffusion.fibres.responses import TISSUE_NAMES
from morphosphere.diffusion.shells import nominal_b
from morphosphere.io.digests import digest_of
from morphosphere.io.dwimaps import harmonic_encoding, model_entry, tensor_encoding, vector_encoding
from morphosphere.io.files import file_digest, require_content
from morphosphere.pipelines.analyses.odf.options import OdfOptions
from morphosphere.pipelines.analyses.odf.responses import SharedResponses
from morphosphere.pipelines.analyses.odf.scans import RAW, DiffusionScan
from morphosphere.pipelines.analyses.odf.series import plan_of
from morphosphere.pipelines.analyses.scan_jobs import dataset_links, scan_job
from morphosphere.pipelines.bids.names import folder_of
from morphosphere.pipelines.store.provenance.bep028 import SourceNames
from morphosphere.pipelines.store.publishing import Job, ProductFile
from morphosphere.pipelines.store.status import MapEntry
from morphosphere.studies.diffusion.acquisitions import RESPONSE_NAMES, OdfPlan
from morphosphere.workflows.diffusion import OdfSteps, Series
from morphosphere.workflows.graph import Graph

_ODF_MAPS: dict[str, dict[str, Any]] = {
    "minimum": {"Description": "Proven lower bound of the ODF in all directions.", "Units": "1/sr"},
    "misfit": {"Description": "RMS residual: of ln(-ln(S/S0)) for csa, and otherwise of S/S0."},
    "gfa": {"Description": "Generalised fractional anisotropy."},
    "entropy": {"Description": "Entropy of the ODF; ln(4 pi) if it is uniform.", "Units": "nat"},
    "peaks": {"Description": "The three highest maxima, times their values."}
    | vector_encoding("3vector"),
}
_FIBRE_MAPS = {
    "fod": "Fibre ODF on MRtrix's scale, whose integral is the density.",
    "density": "Fibre density: the integral of the fibre ODF, in units of the response.",
    "peaks": "The three highest maxima of fod that exceed 0.1, times their values.",
}
_TISSUE_MAPS = {
    "gm": "Density of grey matter, in units of its response.",
    "csf": "Density of CSF, in units of its response.",
    "fractions": "Each of the model's tissues, as a share of their sum.",
    "gain": "What the signal was divided by, to remove the scanner's gain and the coil's bias.",
}
_TENSOR_MAPS: dict[str, dict[str, Any]] = {
    "tensor": {"Description": "Diffusion tensor, in MRtrix's order."} | tensor_encoding(),
    "fa": {"Description": "Fractional anisotropy."},
    "md": {"Description": "Mean diffusivity.", "Units": "mm^2/s"},
    "ad": {"Description": "Axial diffusivity: the largest eigenvalue.", "Units": "mm^2/s"},
    "rd": {"Description": "Radial diffusivity: the mean of the other two.", "Units": "mm^2/s"},
    "direction": {"Description": "Axis of the largest eigenvalue."}
    | vector_encoding("unit3vector"),
}


def diffusion_job(candidate: DiffusionScan, options: OdfOptions) -> Job:
    """One graph that fits each of the scan's series."""
    products: list[ProductFile] = []
    graph, maps, names = Graph(), {}, SourceNames(dataset_links(options, [candidate.root]))
    for series in candidate.series:
        name, (scan, plan) = _series_name(series), plan_of(series, options)
        responses = _responses(plan, candidate, options)
        settings = responses | {
            "model": plan.model,
            "shell": options.shell,
            "degree": options.odf_degree,
            "regularisation": plan.regularisation,
            "b0_threshold": options.b0_threshold,
        }
        steps = OdfSteps(graph, name.replace("-", "").replace("+", "_"), series, settings)
        made = _products(candidate, series, plan, steps, names.uri(series.dwi))
        products += made.values()
        shared = {"Preprocessing": candidate.program, "B0Threshold": options.b0_threshold}
        used = (s for s in scan.scheme.shells if s.volumes[0] in scan.scheme.tensor_volumes())
        of_tensor = shared | {"TensorShells": ", ".join(str(nominal_b(s.b)) for s in used)}
        choices = shared | {
            "OdfModel": plan.model,
            "Shell": nominal_b(plan.shell.b),
            "OdfDegree": plan.degree,
            "Regularisation": plan.regularisation,
        }
        if digests := [file_digest(path) for path in responses.values()]:
            choices["Response"] = f"file {(digest_of(digests) if digests[1:] else digests[0])[:8]}"
        if plan.tissues:
            choices["OdfShells"] = plan.shell_listing
        maps[name] = {
            key: MapEntry(
                File=made[key].path.as_posix(),
                Processing=own,
                Step=steps.fit.name,
                Entities=series.entities,
            )
            for key, own in (
                dict.fromkeys(("odf", "gfa", "density"), choices)
                | dict.fromkeys(("tensor", "fa", "md", "ad", "rd"), of_tensor)
            ).items()
            if key in made
        }
    job = scan_job(candidate, options, graph, products, maps)
    if options.odf_model == "csa" or options.response:
        return job
    # The cohort's responses are named within the output folder, so that it can be moved.
    return replace(job, sources=SourceNames({**job.sources.datasets, "": options.out_dir}))


def _responses(plan: OdfPlan, candidate: DiffusionScan, options: OdfOptions) -> dict[str, Any]:
    """The cohort's files or the user's, by the names of the node's inputs."""
    shared = SharedResponses.of(plan, candidate.stream, options)
    given = {name: path for name in RESPONSE_NAMES.values() if (path := getattr(options, name))}
    for path in (files := shared.files if shared else given).values():
        require_content(path, text=True)
    return files


def _series_name(series: Series) -> str:
    """What tells it from the scan's other series."""
    own = (f"{k}-{v}" for k, v in series.entities.items() if k not in ("sub", "ses"))
    return "_".join(own) or "dwi"


def _products(
    candidate: DiffusionScan, series: Series, plan: OdfPlan, steps: OdfSteps, reference: str
) -> dict[str, ProductFile]:
    entities = dict(series.entities)
    if entities.get("desc") == "preproc":
        del entities["desc"]
    stem, scan = "_".join(f"{key}-{value}" for key, value in entities.items()), candidate.scan
    common = {
        "SpatialReference": reference,
        "Preprocessed": candidate.stream != RAW,
        "B0Threshold": steps.fit.arguments["b0_threshold"],
    }

    def product(key: str, ending: str, sidecar: dict[str, Any]) -> ProductFile:
        return ProductFile(
            steps.fit[key], folder_of(scan) / "dwi" / f"{stem}_{ending}", sidecar | common
        )

    of_model = {"odf": plan.sidecar(), **_ODF_MAPS}
    if plan.model != "csa":
        own = (*plan.tissues, "fractions", "gain") if plan.tissues else ()
        for key, text in (_FIBRE_MAPS | {key: _TISSUE_MAPS[key] for key in own}).items():
            of_model[key] = of_model.get(key, {}) | {"Description": text}
        of_model["fod"] |= harmonic_encoding(plan.degree)
    models = {
        plan.model: plan.model_entry(),
        "tensor": model_entry("tensor", {"FitMethod": "iwls"}),
    }
    made = {
        key: product(key, f"model-{model}_param-{key}_dwimap.nii.gz", sidecar | models[model])
        for model, sidecars in {plan.model: of_model, "tensor": _TENSOR_MAPS}.items()
        for key, sidecar in sidecars.items()
    }
    made["mask"] = product(
        "mask", "label-brain_mask.nii.gz", {"Description": "Fitted voxels.", "Type": "Brain"}
    )
    figures = {key: steps.pictures[key] for key in ("glyphs", "colours")}
    if plan.model != "csa":
        figures["responses"] = steps.fit["curves"]
        for tissue in ("wm", *plan.tissues):
            label = f"_label-{tissue.upper()}" if plan.tissues else ""
            about = {"Description": f"The signal of {TISSUE_NAMES[tissue]}, in MRtrix's format."}
            key, ending = RESPONSE_NAMES[tissue], f"model-{plan.model}{label}_response.txt"
            made[key] = product(key, ending, about)
    for key, output in figures.items():
        figure = Path(f"sub-{scan.person}", "figures", f"{stem}_desc-{key}_figure.png")
        made[key] = ProductFile(output, figure)
    return made
