"""Between runs, a finished scan's step folders lie in one ZIP file and take one inode.

A step that comes out of it counts only if the engine finds it whole and made from the same inputs,
so damage merely makes steps run again.
"""

import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

from morphosphere.interfaces.engine.step_folders import is_step_folder, own_files
from morphosphere.io.files import PARTIAL
from morphosphere.io.packs import ZIP_DAMAGE

_ARCHIVE = "finished-steps.zip"
_DRAFT, _UNPACKING = f"{PARTIAL}{_ARCHIVE}", f"{PARTIAL}finished-steps"


def stow_steps(folder: Path) -> None:
    """A step stays where it is if it holds anything that is not ours, and all do on a full disk."""
    with suppress(OSError):
        steps = {step: files for step in sorted(folder.iterdir()) if (files := own_files(step))}
        if not steps:
            return
        try:
            with zipfile.ZipFile(folder / _DRAFT, "w") as archive:
                for step, files in steps.items():
                    for path in files:
                        entry = zipfile.ZipInfo(f"{step.name}/{path.name}")
                        entry.file_size = path.stat().st_size  # It decides whether ZIP64 is used.
                        with path.open("rb") as source, archive.open(entry, "w") as member:
                            shutil.copyfileobj(source, member, 1 << 20)
            (folder / _DRAFT).replace(folder / _ARCHIVE)
        finally:
            remove_draft(folder)
        for step, files in steps.items():
            for path in files:
                path.unlink()
            step.rmdir()


def unstow_steps(folder: Path) -> None:
    """Each step's folder appears whole or not at all, and none that is there is replaced."""
    shutil.rmtree(spare := folder / _UNPACKING, ignore_errors=True)
    with suppress(OSError, ValueError, *ZIP_DAMAGE), zipfile.ZipFile(folder / _ARCHIVE) as archive:
        archive.extractall(spare)
        for step in list(spare.iterdir()):
            if is_step_folder(step) and not (folder / step.name).exists():
                step.rename(folder / step.name)
    remove_stowed(folder)


def remove_stowed(folder: Path) -> None:
    """With whatever a run that was killed has left of stowing."""
    shutil.rmtree(folder / _UNPACKING, ignore_errors=True)
    remove_draft(folder)
    with suppress(FileNotFoundError, NotADirectoryError):
        (folder / _ARCHIVE).unlink()


def remove_draft(folder: Path) -> None:
    """It needs no lock: a run that loses its draft leaves its steps as they are."""
    with suppress(OSError):
        (folder / _DRAFT).unlink()
