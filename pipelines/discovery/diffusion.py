"""Diffusion scans, raw or preprocessed, with their gradients and masks."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError, some_of
from morphosphere.diffusion.shells import TooFewDirectionsError
from morphosphere.interfaces.acquisitions import RAW_NOTE, Acquisition, OdfPlan, is_preprocessed
from morphosphere.io.images import read_header
from morphosphere.pipelines.derivatives import generated_by
from morphosphere.pipelines.discovery.candidates import Candidate
from morphosphere.pipelines.discovery.filters import passes
from morphosphere.pipelines.discovery.roots import OWN_SPACES, nested_roots
from morphosphere.pipelines.names import Scan, parse_name
from morphosphere.pipelines.options import Options
from morphosphere.workflows.diffusion import Series

RAW = "raw"
_ENDINGS = ("dwi.nii.gz", "dwi.nii")


def roots(options: Options) -> list[Path]:
    """Where everyone's scans come from: those who lack preprocessed ones never fall back on raw.

    Folders that were named come first. Naming a folder of surfaces does not hide the dataset's own.
    """
    for named in (options.derivatives, []):
        searched = nested_roots(named, options)
        if prepared := [root for root in searched if any(map(is_preprocessed, _scans(root, "*")))]:
            return prepared
        if plain := [root for root in named if any(_scans(root, "*"))]:
            return plain
    return [options.bids_dir]


def sources(
    roots: Sequence[Path], subject: str, wanted: Mapping[str, Any], options: Options
) -> list[list[Candidate]]:
    return list(filter(None, (_in_root(root, subject, wanted, options) for root in roots)))


def plan_of(series: Series, options: Options) -> tuple[Acquisition, OdfPlan]:
    scan = Acquisition.read(series.dwi, series.bval, series.bvec, series.grad, options.b0_threshold)
    settings = (options.shell, options.odf_degree, options.odf_regularisation, options.response)
    return scan, OdfPlan.settle(scan, options.odf_model, *settings)


def add_gradients(candidate: Candidate, options: Options) -> None:
    """Complete and check each series. A reference or trace scan is passed over."""
    usable, short = [], []
    for found in candidate.series:
        try:
            if read_header(found.dwi, "a diffusion scan", channels=True).channels < 7:
                raise TooFewDirectionsError
            series = _with_files(found, candidate)
            scan, plan = plan_of(series, options)
        except TooFewDirectionsError:
            short.append(found.dwi.name)
            continue
        except InputError as error:
            candidate.problems.append(str(error))
            continue
        usable.append(series)
        used = f"Volumes: {scan.listing}. The ODF takes b = {plan.shell.b:.0f}."
        candidate.notes += [used, *scan.notes(), *plan.notes]
    if short:
        told = candidate.notes if usable else candidate.problems
        told.append(f"{some_of(short)} lacks the six weighted directions that a fit needs.")
    candidate.series = usable or candidate.series
    candidate.notes = [RAW_NOTE] * (candidate.stream == RAW) + list(dict.fromkeys(candidate.notes))


def _scans(root: Path, subject: str) -> Iterator[Path]:
    for folder in ("dwi", "ses-*/dwi"):
        yield from root.glob(f"sub-{subject}/{folder}/*_dwi.nii*")


def _in_root(
    root: Path, subject: str, wanted: Mapping[str, Any], options: Options
) -> list[Candidate]:
    found = []
    for path in sorted(_scans(root, subject)):
        entities, ending = parse_name(path.name)
        is_scan = ending in _ENDINGS and entities.get("part", "mag") == "mag"
        if is_scan and "sub" in entities and passes(entities, wanted):
            found.append(Series(path, entities=entities))
    found = [series for series in found if series.entities.get("space") in OWN_SPACES] or found
    prepared = [series for series in found if is_preprocessed(series.dwi)]
    stream = "preprocessed" if prepared or root != options.bids_dir else RAW
    program = "nothing" if stream == RAW else generated_by(root) or f"the folder {root.name}"
    scans: dict[Path, Candidate] = {}
    for series in prepared or found:
        scan, origin = Scan(subject, series.entities.get("ses")), series.dwi.parent
        fresh = Candidate(scan, root, origin, series.entities, stream, program)
        scans.setdefault(origin, fresh).series.append(series)
        if Scan(series.entities["sub"], scan.session).folder / "dwi" != origin.relative_to(root):
            scans[origin].problems.append(f"{series.dwi} is named for another subject or session.")
    return list(scans.values())


def _with_files(series: Series, candidate: Candidate) -> Series:
    dwi, entities = series.dwi, series.entities
    identity = {key: value for key, value in entities.items() if key != "desc"}
    masks = [
        path
        for path in sorted(dwi.parent.glob("*_desc-brain_mask.nii*"))
        if parse_name(path.name)[0] == identity | {"desc": "brain"}
    ]
    mask, table = next(iter(masks), None), dwi.with_name(dwi.name.partition(".nii")[0] + ".b")
    if os.path.lexists(table):
        return Series(dwi, grad=table, mask=mask, entities=entities)
    is_qsiprep = "qsiprep" in candidate.program.lower() or entities.get("space") == "ACPC"
    if is_qsiprep and np.linalg.det(read_header(dwi, channels=True).affine) > 0:
        raise InputError(
            f"{table} is missing. Without it, QSIPrep's bvec leaves left and right in doubt."
        )
    bval, bvec = (_inherited(series, candidate.root, end) for end in ("dwi.bval", "dwi.bvec"))
    return Series(dwi, bval, bvec, mask=mask, entities=entities)


def _inherited(series: Series, root: Path, ending: str) -> Path:
    """By BIDS's rule: the nearest file whose entities the image all has."""
    for folder in (parent for parent in series.dwi.parents if parent.is_relative_to(root)):
        named = {path: parse_name(path.name) for path in sorted(folder.glob(f"*{ending}"))}
        fitting = {
            path: len(entities)
            for path, (entities, rest) in named.items()
            if rest == ending and entities.items() <= series.entities.items()
        }
        if closest := [path for path in fitting if fitting[path] == max(fitting.values())]:
            if closest[1:]:
                raise InputError(f"{some_of(closest)} all apply to {series.dwi.name}. Keep one.")
            return closest[0]
    raise InputError(f"{series.dwi} has no {ending}, beside it or in a folder above.")
