"""Empty a step's work folder of what its node and Nipype wrote there, and of nothing else."""

import re
import shutil
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import RECORD_NAME, output_files, record_in
from morphosphere.io.files import PARTIAL

_NODE = "_node.pklz"
_OF_NIPYPE = re.compile(r"_0x[0-9a-f]+(_unfinished)?\.json|(_inputs|_node|result_.+)\.pklz(\.tmp)?")


def is_step_folder(folder: Path) -> bool:
    """Whether a node has run there. Nipype's files are the first to come and the last to go."""
    if folder.is_symlink() or not folder.is_dir():
        return False
    names = [path.name for path in folder.iterdir()]
    return not names or any(map(_OF_NIPYPE.fullmatch, names))


def own_files(folder: Path) -> list[Path]:
    """Those of a step, in an order to remove them in; none if it holds anything else."""
    if not is_step_folder(folder):
        return []
    record = record_in(folder / RECORD_NAME)
    made = [*output_files(record), RECORD_NAME] if record else []
    names = {path.name for path in folder.iterdir()}
    others = sorted(names.difference(made))
    is_ours = all(map(_OF_NIPYPE.fullmatch, others))
    return [folder / name for name in (*made, *others) if is_ours and name in names]


def prepare_step(folder: Path) -> None:
    """Make or empty it. A folder of that name that is not ours is refused."""
    if is_step_folder(folder):
        _empty(folder)
    elif folder.is_symlink() or folder.exists():
        raise InputError(
            f"{folder} was not made by morphosphere, which needs that name. Move it, or choose "
            "another work folder."
        )
    folder.mkdir(parents=True, exist_ok=True)


def remove_step(folder: Path) -> None:
    """The folder stays if it holds anything that is not ours."""
    if is_step_folder(folder):
        _empty(folder)
        if all(path.name == _NODE for path in folder.iterdir()):
            (folder / _NODE).unlink(missing_ok=True)
            folder.rmdir()


def _empty(folder: Path) -> None:
    """One file stays, to mark the folder as a step's."""
    outputs = output_files(record) if (record := record_in(folder / RECORD_NAME)) else {}
    paths = list(folder.iterdir())
    for path in paths:
        if path.name.startswith(PARTIAL) and path.is_dir():
            shutil.rmtree(path)
        elif path.name.startswith(PARTIAL) or path.name in outputs:
            path.unlink()
    (folder / RECORD_NAME).unlink(missing_ok=True)
    (folder / _NODE).touch()
    for path in paths:
        if _OF_NIPYPE.fullmatch(path.name) and path.name != _NODE:
            path.unlink()
