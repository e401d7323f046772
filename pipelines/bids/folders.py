"""What folders hold. Within one plan a folder is listed once, however many subjects lead to it."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

from morphosphere.core.collector import without_collecting
from morphosphere.core.errors import InputError
from morphosphere.io.files import read_json

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
# Subjects are planned one after another, so only a few of their folders are in use at a time.
_MOST_KEPT = 1024
_NOT_LISTABLE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.EPERM)
_forgetters: list[Callable[[], None]] = []


def once_a_plan(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Keep a function's answers about the disk until the end of ``fresh_view``."""
    cached = lru_cache(_MOST_KEPT)(function)
    _forgetters.append(cached.cache_clear)
    return cast(Callable[Arguments, Answer], cached)


@contextmanager
def fresh_view() -> Iterator[None]:
    """A plan only grows, so the collector rests too: it would take a tenth of the time."""
    try:
        with without_collecting():
            yield
    finally:
        for forget in _forgetters:
            forget()


def names_in(folder: Path) -> dict[str, None]:
    """In order, and none if it is no folder or is closed to us. Dangling links count."""
    return _listing(str(folder))


def child(folder: Path, name: str) -> Path | None:
    """The entry of this name, if the folder's listing has one."""
    return folder / name if name in names_in(folder) else None


def probed(folder: Path, name: str) -> Path | None:
    """As ``child``, without a listing: for a few names in a crowded folder."""
    return path if os.path.lexists(path := folder / name) else None


def files_ending(folder: Path, *endings: str) -> list[Path]:
    """The paths of ``names_ending``."""
    return [folder / name for name in names_ending(folder, *endings)]


def names_ending(folder: Path, *endings: str) -> list[str]:
    """Hidden names are left out, such as the ``._`` twin that macOS gives each file."""
    return _ending(str(folder), endings)


def sessions_in(folder: Path) -> list[Path]:
    """Its ``ses-`` folders, in order."""
    return [folder / name for name in names_in(folder) if name.startswith("ses-")]


@once_a_plan
def subject_folder(root: Path, name: str) -> Path:
    """One object for every analysis, since a path takes long to make and to spell out."""
    return root / name


@once_a_plan
def data_folders(root: Path, subject: str, datatype: str) -> list[Path]:
    """A subject's ``anat`` or ``dwi`` folder, and that of each session."""
    if (name := f"sub-{subject}") not in names_in(root):
        return []
    own = subject_folder(root, name)
    return [found for folder in (own, *sessions_in(own)) if (found := child(folder, datatype))]


def generated_by(folder: Path) -> str | None:
    """The name and version of the program that made a derivative dataset."""
    try:
        maker = read_json(folder / "dataset_description.json")["GeneratedBy"][0]
        return f"{maker['Name']} {maker.get('Version', '')}".strip()
    except (InputError, LookupError, TypeError):
        return None


def is_ours(folder: Path) -> bool:
    """Whether its description says that morphosphere made it."""
    return (generated_by(folder) or "").partition(" ")[0] == "morphosphere"


@once_a_plan
def program_of(root: Path) -> str:
    """What made a folder of derivatives; if it does not say, the folder's name."""
    return generated_by(root) or f"the folder {root.name}"


@once_a_plan
def _listing(folder: str) -> dict[str, None]:
    try:
        return dict.fromkeys(sorted(os.listdir(folder)))  # noqa: PTH208
    except OSError as error:
        # A failing disk or server must not pass for a visit that never was.
        if error.errno not in _NOT_LISTABLE:
            raise
        return {}


@once_a_plan
def _ending(folder: str, endings: tuple[str, ...]) -> list[str]:
    return [name for name in _listing(folder) if name.endswith(endings) and name[0] != "."]
