"""Checks of the regions that a trained model or fsaverage gave a scan."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.sides import SIDES
from morphosphere.interfaces.arguments.unet import require_torch
from morphosphere.io.files import naming
from morphosphere.io.models import open_model
from morphosphere.pipelines.analyses.cohort import Cohort
from morphosphere.pipelines.analyses.cortex.atlases import CARRIED, SAMPLED, origin_of
from morphosphere.pipelines.analyses.cortex.options import MEASURES
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit
from morphosphere.studies.parcellation.definitions import KIND, Definition
from morphosphere.workflows.cortex import PARCELLATE, ParcellationModel


@cache
def parcellation_model(folder: Path, hemi: str) -> ParcellationModel:
    """Refuses a model that the app cannot use on this hemisphere."""
    require_torch()
    with open_model(folder, KIND) as (arrays, _):
        definition = Definition.from_arrays(arrays)
    with naming(folder):
        definition.require_task(labels=True)
        definition.side_for(hemi)
        if foreign := [name for name in definition.maps if name not in MEASURES]:
            raise InputError(
                f"this model needs the maps {some_of(foreign)}, which the app does not make. "
                "Use `morphosphere parcellate` with --maps."
            )
    return ParcellationModel(folder, definition.maps)


def parcellation_warnings(status: Status) -> Iterator[str]:
    """For each hemisphere that does not match the model's template."""
    for hemi, found in _results(status).items():
        if found["failed"]:
            yield (
                f"the {SIDES[hemi]} hemisphere matches the parcellation model's template at only "
                f"{found['registration_score']:.2f}, so its regions may be wrong."
            )


def require_one_model(statuses: Mapping[Visit, Status]) -> None:
    """Refuse regions from several trained models, whose borders differ."""
    scans: dict[str, dict[str, None]] = {}
    for scan, status in statuses.items():
        for found in _results(status).values():
            scans.setdefault(found["model_checksum"], {})[scan.label] = None
    if len(scans) > 1:
        listing = "; ".join(f"{model} for {some_of(labels)}" for model, labels in scans.items())
        raise InputError(
            f"the regions come from different models: {listing}. Run the participant level again "
            "for everyone with one --parcellation-model."
        )


def _results(status: Status) -> dict[str, Any]:
    results = status["Results"]
    return {hemi: found for hemi in SIDES if (found := results.get(f"{hemi}_{PARCELLATE}"))}


def require_one_origin(cohort: Cohort, atlas: str, enrolled: Collection[str]) -> None:
    """Regions that were carried over from fsaverage, or sampled, differ from a scan's own."""
    scans: dict[str, dict[str, None]] = {}
    for scan, status in cohort.scans.items():
        for hemi in cohort.parts if scan.label in enrolled else ():
            scans.setdefault(origin_of(status, hemi, atlas), {})[scan.label] = None
    if len(scans) > 1:
        origin = CARRIED if CARRIED in scans else SAMPLED
        how = "carried over from fsaverage" if origin == CARRIED else "sampled from aparc+aseg"
        raise InputError(
            f"the {atlas} regions of {some_of(scans[origin], 30)} were {how}, and the others' are "
            "their own, which would pass for a difference between people. Restore those "
            "annotations, or name those scans in --exclude."
        )
