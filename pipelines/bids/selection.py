"""Apply a filter, which is written for raw images, to the reconstructions made from them.

fMRIPrep names a FreeSurfer folder ``sub-01`` whatever acquisition, run or session it was given.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from morphosphere.core.errors import some_of
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.filters import LABEL_MAP_KEYS, passes
from morphosphere.pipelines.bids.folders import data_folders, names_ending
from morphosphere.pipelines.bids.names import Scan, parse_name
from morphosphere.pipelines.options.common import Options


def selected(
    sources: Sequence[Sequence[Candidate]], wanted: Mapping[str, Any], options: Options
) -> list[list[Candidate]]:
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
    found: Sequence[Candidate], wanted: Mapping[str, Any], may_lack: set[str], options: Options
) -> list[Candidate]:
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


def _has_such_image(scan: Scan, wanted: Mapping[str, Any], options: Options) -> bool:
    """True also if the dataset keeps no raw T1w image of the scan."""
    images = [
        parse_name(name)[0]
        for folder in data_folders(options.bids_dir, scan.subject, "anat")
        for name in names_ending(folder, "_T1w.nii.gz", "_T1w.nii")
    ]
    own = [image for image in images if scan.session in (None, image.get("ses"))]
    query = {key: value for key, value in wanted.items() if key not in LABEL_MAP_KEYS}
    return not own or any(passes(image, query) for image in own)
