"""The folders that may hold inputs."""

from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.pipelines.bids.folders import is_ours, names_in
from morphosphere.pipelines.options.common import Options

# A subject's own spaces, as against a template's.
OWN_SPACES = (None, "T1w", "T2w", "orig", "anat", "ACPC", "fsnative", "individual", "scanner")


def source_roots(options: Options) -> list[Path]:
    """The folders given, or else those where pipelines usually write, best first."""
    return nested_roots(
        [path for path in (options.fs_subjects_dir, *options.derivatives) if path], options
    )


def nested_roots(given: list[Path], options: Options) -> list[Path]:
    """With the usual folders inside each, once each, and without our own outputs."""
    for path in given:
        if not path.is_dir():
            raise InputError(f"{path} is not a folder.")
    tops = given or [*_children(options.bids_dir / "derivatives"), options.bids_dir]
    nested = [
        (top, *_children(top / "sourcedata"), top / "freesurfer", top / "fmriprep", top / "qsiprep")
        for top in tops
    ]
    roots = {root.resolve(): root for group in reversed(nested) for root in group if root.is_dir()}
    ordered = [root for group in nested for root in group if roots.get(root.resolve()) == root]
    return [root for root in dict.fromkeys(ordered) if root in given or not is_ours(root)]


def _children(folder: Path) -> list[Path]:
    """FreeSurfer's own folders first. Raw scans under sourcedata are no pipeline's output."""
    named = (folder / name for name in names_in(folder) if not name.startswith(("sub-", ".")))
    found = [path for path in named if path.is_dir()]
    return sorted(
        found, key=lambda path: (not path.name.lower().startswith("freesurfer"), path.name)
    )
