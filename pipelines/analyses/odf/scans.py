"""Diffusion scans, raw or preprocessed, with their gradients and masks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError, some_of
from morphosphere.diffusion.shells import TooFewDirectionsError
from morphosphere.io.image_spaces import is_standard
from morphosphere.io.images import Header, read_header
from morphosphere.pipelines.analyses.odf.options import OdfOptions
from morphosphere.pipelines.analyses.odf.responses import SharedResponses
from morphosphere.pipelines.analyses.odf.series import plan_of
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.filters import passes
from morphosphere.pipelines.bids.folders import (
    data_folders,
    files_ending,
    names_ending,
    names_in,
    program_of,
)
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.bids.plan import Plan
from morphosphere.pipelines.bids.roots import OWN_SPACES, nested_roots
from morphosphere.stats.people import Visit
from morphosphere.studies.diffusion.acquisitions import (
    RAW_NOTE,
    is_preprocessed,
)
from morphosphere.workflows.diffusion import Series

RAW = "raw"
_ENDINGS = ("dwi.nii.gz", "dwi.nii")


@dataclass
class DiffusionScan(Candidate):
    """A session's series. The filter chooses among them, so it decides the results too."""

    deciding_options = ("bids_filter_file",)

    series: list[Series] = field(default_factory=list)
    preparations: list[Callable[[], None]] = field(default_factory=list, repr=False)

    def deep_problems(self) -> list[str]:
        """That the cohort's responses cannot be made. Whichever scan's turn is first makes them."""
        try:
            for prepare in self.preparations:
                prepare()
        except InputError as error:
            return [str(error)]
        return []

    def files(self) -> list[Path]:
        """Which series are usable depends on their content, so the folder's all count."""
        endings = ("dwi.nii*", "dwi.b*", "desc-brain_mask.nii*")
        return [path for end in endings for path in self.origin.glob(f"sub-*_{end}")]


class DiffusionPlan(Plan[OdfOptions, DiffusionScan]):
    """The search for diffusion scans, which takes preprocessed ones before raw."""

    inputs, sought, datatype, ignored = "diffusion scans", "*_dwi.nii.gz", "dwi", ()

    @cached_property
    def none_found(self) -> str:
        """With the folders, since the raw scans may have been passed over."""
        return f"no {self.inputs} were found in {some_of(self.roots)}."

    def find_roots(self) -> list[Path]:
        """The same for everyone: those who lack preprocessed scans never fall back on raw.

        Named folders come first. Naming a folder of surfaces does not hide the dataset's own.
        """
        options = self.options
        choices = [options.derivatives, []] if options.derivatives else [[]]
        stages = [(named, nested_roots(named, options)) for named in choices]
        asked = options.participant_label
        # Other people's folders are looked into only if those asked for leave the choice open.
        if asked and not any(
            any(_scans(root, asked)) for _, searched in stages for root in searched
        ):
            return stages[0][1]
        for named, searched in stages:
            if asked and all(_holding_prepared(searched, [subject]) for subject in asked):
                return _holding_prepared(searched, asked)
            # If no other folder has any, the dataset's own are taken whatever their names.
            others = searched if named else [root for root in searched if root != options.bids_dir]
            if prepared := _holding_prepared(others):
                prepared += _holding_prepared([root for root in searched if root not in others])
                return sorted(prepared, key=searched.index)
            if plain := [root for root in named if any(_scans(root))]:
                return plain
        return [options.bids_dir]

    def sources(self, subject: str) -> list[list[DiffusionScan]]:
        """A subject who has scans named as preprocessed gets no others, from whichever folder."""
        offering = _holding_prepared(self.roots, [subject]) if self.roots[1:] else self.roots
        return [_in_root(r, subject, self.wanted, self.options) for r in offering or self.roots]

    def complete(self, candidate: DiffusionScan) -> None:
        """Complete and check each series. A reference or trace scan is passed over."""
        usable, short = [], []
        for found in candidate.series:
            try:
                header = read_header(found.dwi, "a diffusion scan", channels=True)
                if header.channels < 7:
                    raise TooFewDirectionsError
                series = _with_files(found, header, candidate)
                scan, plan = plan_of(series, self.options, header)
            except TooFewDirectionsError:
                short.append(found.dwi.name)
                continue
            except InputError as error:
                candidate.problems.append(str(error))
                continue
            usable.append(series)
            shells = ", ".join(f"{shell.b:.0f}" for shell in plan.shells)
            used = f"Volumes: {scan.listing}. The ODF takes b = {shells}."
            candidate.notes += [used, *scan.notes(), *plan.notes]
            if shared := SharedResponses.of(plan, candidate.stream, self.options):
                if not shared.exist:
                    candidate.preparations.append(partial(shared.make, self.options))
                candidate.notes.append(f"The cohort's responses are in group/{shared.folder.name}.")
        if short:
            told = candidate.notes if usable else candidate.problems
            told.append(f"{some_of(short)} lacks the six weighted directions that a fit needs.")
        candidate.series = usable or candidate.series
        first = [RAW_NOTE] if candidate.stream == RAW else []
        candidate.notes = list(dict.fromkeys([*first, *candidate.notes]))

    def finish(self, others_have_scans: bool) -> None:
        """Whoever came for the surfaces need not have fetched or finished the raw scans."""
        if others_have_scans and not self.options.analyses:
            faulty = (c for c in self.scans if c.problems and c.stream == RAW)
            self.unusable |= {c.scan.label: " ".join(c.problems) for c in faulty}
            self.scans = [c for c in self.scans if not c.problems or c.stream != RAW]


def _scans(root: Path, subjects: Sequence[str] = ()) -> Iterator[Path]:
    """Those of some subjects, or else everyone's."""
    for subject in subjects or (name[4:] for name in names_in(root) if name.startswith("sub-")):
        for folder in data_folders(root, subject, "dwi"):
            yield from files_ending(folder, *_ENDINGS)


def _holding_prepared(roots: Sequence[Path], subjects: Sequence[str] = ()) -> list[Path]:
    return [root for root in roots if any(map(is_preprocessed, _scans(root, subjects)))]


def _in_root(
    root: Path, subject: str, wanted: Mapping[str, Any], options: OdfOptions
) -> list[DiffusionScan]:
    found = []
    for path in _scans(root, [subject]):
        entities, ending = parse_name(path.name)
        is_scan = ending in _ENDINGS and entities.get("part", "mag") == "mag"
        if is_scan and "sub" in entities and passes(entities, wanted):
            found.append(Series(path, entities=entities))
    own = [series for series in found if not is_standard(series.entities.get("space"))]
    found = [series for series in own if series.entities.get("space") in OWN_SPACES] or own or found
    prepared = [series for series in found if is_preprocessed(series.dwi)]
    stream = "preprocessed" if prepared or root != options.bids_dir else RAW
    program = "nothing" if stream == RAW else program_of(root)
    scans: dict[Path, DiffusionScan] = {}
    for series in prepared or found:
        scan, origin = Visit(subject, series.entities.get("ses", "")), series.dwi.parent
        fresh = DiffusionScan(scan, root, origin, series.entities, stream, program)
        scans.setdefault(origin, fresh).series.append(series)
        if Visit(series.entities["sub"], scan.session).label != "_".join(
            origin.parts[len(root.parts) : -1]
        ):
            scans[origin].problems.append(f"{series.dwi} is named for another subject or session.")
    return list(scans.values())


def _with_files(series: Series, header: Header, candidate: DiffusionScan) -> Series:
    dwi, entities = series.dwi, series.entities
    identity = {key: value for key, value in entities.items() if key != "desc"}
    folder = candidate.origin
    masks = (
        folder / name
        for name in names_ending(folder, "_desc-brain_mask.nii", "_desc-brain_mask.nii.gz")
        if parse_name(name)[0] == identity | {"desc": "brain"}
    )
    mask, table = next(masks, None), folder / (dwi.name.partition(".nii")[0] + ".b")
    if table.name in names_in(folder):
        return Series(dwi, grad=table, mask=mask, entities=entities)
    is_qsiprep = "qsiprep" in candidate.program.lower() or entities.get("space") == "ACPC"
    if is_qsiprep and np.linalg.det(header.affine) > 0:
        raise InputError(
            f"{table} is missing. Without it, QSIPrep's bvec leaves left and right in doubt."
        )
    bval, bvec = (_inherited(series, candidate.root, end) for end in ("dwi.bval", "dwi.bvec"))
    return Series(dwi, bval, bvec, mask=mask, entities=entities)


def _inherited(series: Series, root: Path, ending: str) -> Path:
    """By BIDS's rule: the nearest file whose entities the image all has."""
    for folder in series.dwi.parents[: len(series.dwi.parts) - len(root.parts)]:
        named = {path: parse_name(path.name) for path in files_ending(folder, ending)}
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
