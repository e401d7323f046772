"""Steps that are the same for every scan, such as a template's, are run once for a study.

Their folders are copied between a scan's work folder and a shared one. A copy counts only if the
engine finds it whole and made from the same inputs, so a bad one merely runs again.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from morphosphere.interfaces.engine.records import (
    RECORD_NAME,
    Manifest,
    output_files,
    outputs_intact,
    record_in,
)
from morphosphere.interfaces.engine.staging import taking_turns
from morphosphere.interfaces.engine.step_folders import is_step_folder, remove_step
from morphosphere.io.digests import code_digest, digest_of
from morphosphere.io.files import PARTIAL
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output

_FOLDER, _LOCK = "shared-steps", ".shared-steps.lock"
# Whatever files these read belong to the study.
_OF_THE_STUDY = ("template",)


class TemplateSteps:
    """Those of one scan's graph, whose own steps lie in ``folder``."""

    def __init__(self, graph: Graph, folder: Path, work_dir: Path) -> None:
        self._lock, keys = work_dir / _LOCK, dict[str, str]()
        for step in graph.steps.values():
            files = [item for _, item in step.files()]
            behind = [keys.get(f.step) if isinstance(f, Output) else None for f in files]
            if all(behind) or step.command in _OF_THE_STUDY:
                code = code_digest(step.node.__module__)
                keys[step.name] = digest_of([code, step.parameters(), repr(files), behind])[:12]
        self._places = {folder / s: work_dir / _FOLDER / f"{s}-{key}" for s, key in keys.items()}

    def borrow(self) -> None:
        """Give the scan those that another has run."""
        for own, shared in self._places.items():
            if not own.exists():
                _copy_whole(shared, own)

    def lend(self) -> None:
        """Keep those that the scan has just run, in place of any from other settings."""
        for own, shared in self._places.items():
            if (made := _outputs(own)) and made != _outputs(shared):
                with suppress(OSError), taking_turns(self._lock):
                    remove_step(shared)
                    _copy_whole(own, shared)


def _copy_whole(step: Path, target: Path) -> None:
    """Or not at all, since the engine would take a part of a step's folder for somebody else's.

    The step may be missing, and another run may be replacing or clearing it.
    """
    shutil.rmtree(copy := target.with_name(PARTIAL + target.name), ignore_errors=True)
    try:
        with suppress(OSError):
            shutil.copytree(step, copy)
            if is_step_folder(copy) and outputs_intact(copy):
                copy.rename(target)
    finally:
        shutil.rmtree(copy, ignore_errors=True)


def _outputs(step: Path) -> Manifest | None:
    record = record_in(step / RECORD_NAME)
    return output_files(record) if record and outputs_intact(step) else None


def clear_template_steps(work_dir: Path) -> None:
    """Whatever else is in their folder stays."""
    if (folder := work_dir / _FOLDER).is_dir() and not folder.is_symlink():
        with suppress(OSError), taking_turns(work_dir / _LOCK):
            for path in list(folder.iterdir()):
                if path.name.startswith(PARTIAL):
                    shutil.rmtree(path)
                else:
                    remove_step(path)
            folder.rmdir()
