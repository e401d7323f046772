"""One set of responses for all scans of a protocol, whichever job comes first.

The scans that it is averaged over follow from the dataset's names alone, and not from those that a
run was asked for. Once made, it is kept, so that a study can grow.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import RECORD_NAME
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf_response import odf_response
from morphosphere.io.annex import dropped_key
from morphosphere.io.digests import digest_of
from morphosphere.io.tables import write_records
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.analyses.odf.options import OdfOptions
from morphosphere.pipelines.analyses.odf.series import plan_of
from morphosphere.pipelines.store.locks import locked
from morphosphere.studies.diffusion.acquisitions import RESPONSE_NAMES, OdfPlan
from morphosphere.workflows.diffusion import Series

MOST_PEOPLE = 20
_BESIDE = ("bval", "bvec", "grad", "mask")


class SharedResponses(NamedTuple):
    """The folder of a protocol's responses, and their files by the names of the node's inputs."""

    folder: Path
    files: dict[str, Path]

    @classmethod
    def of(cls, plan: OdfPlan, stream: str, options: OdfOptions) -> Self | None:
        """None if the fit needs none, or the user gave them."""
        if plan.model == "csa" or options.response:
            return None
        shells = plan.shell_listing.replace(", ", "+")
        folder = options.out_dir / "group" / f"response-{plan.model}_b-{shells}_desc-{stream}"
        names = (RESPONSE_NAMES[tissue] for tissue in ("wm", *plan.tissues))
        return cls(folder, {name: folder / f"{name}.txt" for name in names})

    @property
    def exist(self) -> bool:
        """The record is written last."""
        return all(path.is_file() for path in (self.folder / RECORD_NAME, *self.files.values()))

    def make(self, options: OdfOptions) -> None:
        """Unless they exist. Other jobs wait meanwhile."""
        with locked(options.out_dir / "prov", "response"):
            if not self.exist:
                self.folder.mkdir(parents=True, exist_ok=True)
                rows = [self._row(series) for series in self._sample(options)]
                execute(
                    odf_response,
                    table=write_records(self.folder / "scans.tsv", rows),
                    out_dir=self.folder,
                    overwrite=True,
                    model=options.odf_model,
                    shell=options.shell,
                    b0_threshold=options.b0_threshold,
                )

    def _sample(self, options: OdfOptions) -> list[Series]:
        """A filter may share out the work too, so it counts only if nothing is usable without."""
        everyone = replace(options, analyses=["odf"], participant_label=[], session_label=[])
        for asked in (replace(everyone, bids_filter_file=None), everyone):
            people: dict[str, Series] = {}
            for person, series in self._with_protocol(asked):
                people.setdefault(person, series)
                if len(people) == MOST_PEOPLE:
                    break
            if people:
                return [people[person] for person in sorted(people)]
        raise InputError(f"no scan was found to make {self.folder} from. Give --response.")

    def _with_protocol(self, options: OdfOptions) -> Iterator[tuple[str, Series]]:
        """In the order of the names' checksums, which mixes sites and groups."""
        scans = make_plans(options)[0].scans
        for scan in sorted(scans, key=lambda c: (digest_of(c.scan.person), c.scan.label)):
            for series in sorted(scan.series, key=lambda series: series.dwi.name):
                if not scan.problems:
                    if self.of(plan_of(series, options)[1], scan.stream, options) == self:
                        yield scan.scan.person, series
                elif absent := [path for path in scan.files() if dropped_key(path)]:
                    raise InputError(
                        f"the cohort's responses are averaged over {MOST_PEOPLE} people, and "
                        f"{absent[0]} has no content. Run `datalad get` on {scan.origin}, or give "
                        "--response."
                    )

    def _row(self, series: Series) -> dict[str, str | None]:
        files = {"path": series.dwi} | {key: getattr(series, key) for key in _BESIDE}
        folder = self.folder.resolve()
        return {key: os.path.relpath(path, folder) if path else None for key, path in files.items()}
