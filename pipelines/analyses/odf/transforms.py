"""The transforms that bring a preprocessed diffusion scan to a template."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.files import visible_paths
from morphosphere.io.image_spaces import STUDY, is_personal, is_standard, with_cohort
from morphosphere.pipelines.bids.names import parse_name

Routes = dict[str, Path | None]
_USUAL_SPACE = "MNI152NLin2009cAsym"
# QSIPrep's templates for children, which BIDS does not list.
_OTHER_TARGETS = ("MNIInfant", "MNIPediatricAsym")


def routes(folder: Path, entities: Mapping[str, str], asked: str | None = None) -> Routes:
    """By template, the file that moves a scan in a ``dwi`` folder there; None if it lies there.

    A label that is not one of BIDS's standard spaces is a template only if it was ``asked`` for.
    """

    def is_shared(space: str) -> bool:
        return is_standard(space) or (space == asked and not is_personal(space))

    own = entities.get("space")
    if own and is_shared(space := with_cohort(own, entities.get("cohort"))):
        return {space: None}
    if own and not folder.is_dir():
        raise InputError(
            f"{folder} is not there, so its transform to a template cannot be found. If it has "
            "moved, run the participant level with the new --derivatives. Or register everyone "
            f"to their average with --odf-space {STUDY}."
        )
    found: Routes = {}
    # A session's own anatomy comes last, and so wins.
    for parent in reversed(folder.parents[: 2 if "ses" in entities else 1]):
        for path in visible_paths(parent.resolve(), f"anat/*_from-{own}_to-*_mode-image_xfm.h5"):
            named = parse_name(path.name)[0]
            space = with_cohort(named["to"], named.get("cohort"))
            if is_shared(space) or space.startswith(_OTHER_TARGETS):
                found[space] = path
    return found


def shared_space(everyone: Mapping[str, Routes], asked: str | None) -> str:
    """The space asked for, or else a template that the scans can reach; ``study`` if none can.

    A few scans without a transform must not silently cost everyone theirs.
    """
    offered = Counter(space for own in everyone.values() for space in own)
    commonest = max(sorted(offered), key=lambda s: (offered[s], s == _USUAL_SPACE), default=STUDY)
    space = asked or commonest
    if space != STUDY and (lacking := [name for name in everyone if space not in everyone[name]]):
        raise InputError(
            f"there is no transform to {space} for {some_of(lacking)}. Restore it, leave them out "
            f"with --participant-label, or register everyone anew with --odf-space {STUDY}."
        )
    return space
