"""The transforms that bring a preprocessed diffusion scan to a template."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.pipelines.discovery.roots import OWN_SPACES
from morphosphere.pipelines.names import parse_name

STUDY = "study"
Routes = dict[str, Path | None]
_USUAL_SPACE = "MNI152NLin2009cAsym"


def routes(folder: Path, entities: Mapping[str, str]) -> Routes:
    """By template, the file that moves a scan in a ``dwi`` folder there; None if it lies there."""
    if (own := entities.get("space")) not in OWN_SPACES:
        return {str(own): None}
    if own and not folder.is_dir():
        raise InputError(
            f"{folder} is not there, so its transform to a template cannot be found. If it has "
            "moved, run the participant level with the new --derivatives. Or register everyone "
            f"affinely with --odf-space {STUDY}."
        )
    found: Routes = {}
    # A session's own anatomy comes last, and so wins.
    for parent in reversed(folder.parents[: 2 if "ses" in entities else 1]):
        for path in sorted(parent.resolve().glob(f"anat/*_from-{own}_to-*_mode-image_xfm.h5")):
            if (space := parse_name(path.name)[0]["to"]) not in OWN_SPACES:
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
            f"with --participant-label, or register everyone affinely with --odf-space {STUDY}."
        )
    return space
