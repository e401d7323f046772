"""Where each scan and model keeps its intermediate files, and how they are cleared."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.staging import taking_turns
from morphosphere.interfaces.engine.step_folders import remove_step
from morphosphere.pipelines.options.common import WORK_FOLDER, Options
from morphosphere.pipelines.run.stowed_steps import remove_draft, remove_stowed
from morphosphere.pipelines.run.template_steps import clear_template_steps
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.locks import lock_file, locked


def work_folder(work_dir: Path, unit: Unit) -> Path:
    """It holds a folder for each of the unit's steps."""
    if not unit.is_scan:
        return work_dir / unit.label / "group"
    session = unit.scan.session.replace("+", "-")
    return work_dir / unit.owner / f"{unit.analysis}_{session}".rstrip("_")


def working_in(folder: Path, unit: Unit) -> AbstractContextManager[None]:
    """Wait until no other run, of any output folder, is in a unit's work folder."""
    return taking_turns(lock_file(folder.parent, unit.purpose))


def check_work_folder(folder: Path, origins: Iterable[Path]) -> None:
    """A link, or a work folder that is a subjects folder, could lead us among the inputs."""
    places = folder.parent.resolve(), folder.resolve()
    for origin in (path.resolve() for path in origins):
        if any(place.is_relative_to(origin) or origin.is_relative_to(place) for place in places):
            raise InputError(
                f"{folder} would lie among the inputs in {origin}. Choose another --work-dir."
            )


def tidy_work(work_dir: Path, unit: Unit, *, always: bool) -> None:
    """Clear the work of a complete scan if it is minimal, or if that is ``always`` wanted."""
    if always or (work_folder(work_dir, unit).is_dir() and unit.status().get("Level") == "minimal"):
        clear_work(work_dir, unit)
    else:
        remove_draft(work_folder(work_dir, unit))


def leaves_no_work(options: Options) -> bool:
    """Whether intermediate files are removed as soon as they have served."""
    return options.clear_work or options.output_level == "minimal"


def clear_study_work(work_dir: Path, out_dir: Path) -> None:
    """Remove the steps that scans share, and the default work folder if that leaves it empty."""
    clear_template_steps(work_dir)
    with suppress(OSError):
        _remove_if_ours(work_dir, out_dir)


def clear_work(work_dir: Path, unit: Unit) -> None:
    """Remove our own files of a unit that is complete. Whatever else is there stays."""
    folder = work_folder(work_dir, unit)
    if not folder.is_dir():
        return
    with locked(unit.prov_dir, unit.purpose), working_in(folder, unit):
        remove_stowed(folder)
        for path in list(folder.glob("*")):
            with suppress(FileNotFoundError):
                if path.match("crash-*-*-*-*-*-*-*-*.txt"):  # Nipype's, with a UUID.
                    path.unlink()
                else:
                    remove_step(path)
        with suppress(OSError):
            folder.rmdir()
    with suppress(OSError):  # It is not empty while another run holds a lock in it.
        folder.parent.rmdir()
        _remove_if_ours(work_dir, unit.out_dir)


def _remove_if_ours(work_dir: Path, out_dir: Path) -> None:
    if work_dir == out_dir / WORK_FOLDER:
        work_dir.rmdir()
