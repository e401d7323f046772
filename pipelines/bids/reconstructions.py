"""The search for what FreeSurfer and its kin made of a scan, as against raw images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from morphosphere.core.errors import some_of
from morphosphere.pipelines.bids import freesurfer
from morphosphere.pipelines.bids.filters import LABEL_MAP_KEYS, passes
from morphosphere.pipelines.bids.folders import data_folders, names_ending, sessions_in
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.bids.plan import Inputs, OwnOptions, Plan
from morphosphere.pipelines.options.common import Options
from morphosphere.stats.people import Visit


class ReconstructionPlan(Plan[OwnOptions, Inputs]):
    """It keeps to one stream, and applies a filter that was written for the raw images."""

    def subjects_folders(self, subject: str) -> list[Path]:
        """The roots that have a folder of this subject."""
        return [root for root in self.roots if subject in freesurfer.folder_names(root)]

    def in_freesurfer(self, root: Path, subject: str, kind: type[Inputs]) -> list[Inputs]:
        """A subject's reconstructions there, but for those whose names are in doubt."""
        for odd in freesurfer.misnamed(root, subject):
            self.skipped[odd.name] = "the folder is not named sub-ID[_ses-ID][.long.BASE]."
        return self._of_known_sessions(freesurfer.candidates(root, subject, kind))

    def offered(self, sources: list[list[Inputs]]) -> list[list[Inputs]]:
        """fMRIPrep names a folder ``sub-01`` whatever acquisition, run or session it was given."""
        return _selected([self._visits(found) for found in sources], self.wanted, self.options)

    def _of_known_sessions(self, found: list[Inputs]) -> list[Inputs]:
        """``sub-01_ses-1-2`` combines two sessions, but ``sub-01_ses-1-old`` only looks so."""
        kept = []
        for candidate in found:
            parts = candidate.entities.get("ses", "").split("-")
            if len(parts) > 1 and parts[0] != "multi":
                own = sessions_in(self.options.bids_dir / f"sub-{candidate.scan.person}")
                if own and (odd := {f"ses-{part}" for part in parts} - {path.name for path in own}):
                    self.skipped[candidate.origin.name] = f"the subject has no {min(odd)}."
                    continue
            kept.append(candidate)
        return kept

    def _visits(self, found: list[Inputs]) -> list[Inputs]:
        """Those of one stream. A base, or the one folder without a session, is no visit."""
        has_long = any(candidate.stream == "longitudinal" for candidate in found)
        stream = self.options.fs_stream or ("longitudinal" if has_long else "cross-sectional")
        kept = [candidate for candidate in found if candidate.stream == stream]
        if any(candidate.scan.session for candidate in kept):
            kept = [candidate for candidate in kept if candidate.scan.session]
        covered = {candidate.scan for candidate in kept}
        for other in (c for c in found if c.scan not in covered and c.stream != "base"):
            if other.stream == stream:
                why = "it has no session, unlike the subject's other folders, so it is no visit."
            else:
                why = f"it has no {stream} result, and streams are never mixed."
            self.skipped[other.scan.label] = why
        return kept


def _selected(
    sources: Sequence[Sequence[Inputs]], wanted: Mapping[str, Any], options: Options
) -> list[list[Inputs]]:
    """Of each of a subject's sources, those that pass or whose names do not tell.

    A name need not tell unless another of the subject's names has a value that the filter rejects:
    then they were not made under this filter.
    """
    everyone = [candidate for found in sources for candidate in found]
    strict = (*LABEL_MAP_KEYS, "ses") if options.session_label else LABEL_MAP_KEYS
    may_lack = {
        key
        for key, value in wanted.items()
        if key not in strict
        and all(passes(c.entities, {key: value}) for c in everyone if key in c.entities)
    }
    return [_in_source(found, wanted, may_lack, options) for found in sources]


def _in_source(
    found: Sequence[Inputs], wanted: Mapping[str, Any], may_lack: set[str], options: Options
) -> list[Inputs]:
    named = {candidate.scan for candidate in found if passes(candidate.entities, wanted)}
    kept = []
    for candidate in found:
        unmet = [key for key in wanted if not passes(candidate.entities, {key: wanted[key]})]
        if not unmet:
            kept.append(candidate)
        elif (
            may_lack.issuperset(unmet)
            and candidate.scan not in named
            and _has_such_image(candidate.scan, wanted, options)
        ):
            candidate.notes.append(
                f"Its name gives no {some_of(unmet)}, so it is taken to come from the images that "
                "the filter chooses."
            )
            kept.append(candidate)
    return kept


def _has_such_image(scan: Visit, wanted: Mapping[str, Any], options: Options) -> bool:
    """True also if the dataset keeps no raw T1w image of the scan."""
    images = [
        parse_name(name)[0]
        for folder in data_folders(options.bids_dir, scan.person, "anat")
        for name in names_ending(folder, "_T1w.nii.gz", "_T1w.nii")
    ]
    own = [image for image in images if scan.session in ("", image.get("ses"))]
    query = {key: value for key, value in wanted.items() if key not in LABEL_MAP_KEYS}
    return not own or any(passes(image, query) for image in own)
