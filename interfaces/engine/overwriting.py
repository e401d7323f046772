"""What a node may replace in its folder: its own unedited results for the same input."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from morphosphere.core.errors import InputError, some_of
from morphosphere.interfaces.engine.records import (
    RECORD_NAME,
    FileEntry,
    NodeCall,
    NodeRecord,
    damaged_files,
    input_files,
    manifest_of,
    output_files,
    record_in,
    with_listed,
)
from morphosphere.io.files import has_digest
from morphosphere.io.packs import on_disk

# Nipype and Pydra make a folder for one step, and decide by themselves when it runs again.
_OF_ENGINES = ("_node.pklz", "_job.pklz")
# These parameters choose a part of the input, so another value means another input.
_CHOOSING = ("hemi", "labels", "columns")
_MODEL = ("model.json", "model.npz")
_TEST = ("design.tsv", "model.json")
# What the slow nodes always write, so that a clash is refused before the work and not after it.
FORESEEN = {
    "build-template": ("template.npz", "scores.tsv"),
    "cross-validate-norms": (*_MODEL, "z.tsv", "people.tsv", "findings.tsv"),
    "fit-norms": (*_MODEL, "calibration.tsv"),
    "glm": (*_TEST, "peaks.tsv"),
    "glm-regions": _TEST,
    "image-register": ("xfm.txt", "matrix.txt", "registered.nii.gz", "overlay.png"),
    "mosaic": ("mosaic.nii.gz", "coverage.nii.gz", "mosaic.png", "frames.tsv", "errors.tsv"),
    "odf": ("odf.nii.gz", "odf.json"),
    "odf-align": ("scores.tsv", "members.tsv", "modes.npz", "mask.nii.gz"),
    "odf-register": ("transforms.tsv",),
    "parcellate": ("dseg.label.gii", "confidence.shape.gii", "regions.tsv"),
    "register-pairs": ("registrations.tsv",),
    "segment": ("dseg.nii.gz", "dseg.tsv", "probseg.nii.gz", "volumes.tsv"),
    "spharm": ("smoothed.surf.gii", "coefficients.npz"),
    "spharm-map": ("smoothed.shape.gii", "coefficients.npz"),
    "sphere-map": ("sphere.surf.gii",),
    "sphere-register": ("sphere.surf.gii", "depth.shape.gii"),
    "train-segmentation": (*_MODEL, "summary.tsv", "validation.tsv"),
    "train-unet": (*_MODEL, "validation.tsv", "history.tsv", "split.tsv"),
}


class Destination:
    """A node's folder as it is now. ``run`` is this run's record, as far as it is known."""

    def __init__(self, folder: Path, run: NodeCall, *, overwrite: bool) -> None:
        self._folder, self._run, self._node = folder, run, run["Node"]
        self._overwrite = overwrite or any((folder / name).exists() for name in _OF_ENGINES)
        self._latest = record_in(folder / RECORD_NAME)
        kept = map(record_in, sorted(folder.glob(_kept_name("*"))))
        self._records = {record["Node"]: record for record in (*kept, self._latest) if record}
        self._own = self._records.get(self._node)

    def check_ahead(self) -> None:
        """Refuse what can be known before the work."""
        names = list(FORESEEN.get(self._node, ()))
        if self._own and self._own["Parameters"] == self._run["Parameters"]:
            names += (n for n in output_files(self._own) if not self._is_input(self._folder / n))
        self.check(dict.fromkeys(names))

    def check(self, outputs: Mapping[str, str | None]) -> None:
        """Refuse to lose anything to these files, given by name with their checksums if known."""
        present = [name for name in outputs if os.path.lexists(self._folder / name)]
        for path in (self._folder / name for name in (*present, RECORD_NAME)):
            if self._is_input(path):
                raise InputError(
                    f"the output would overwrite the input {path}. Use another --out-dir."
                )
            if path.is_dir():
                raise InputError(f"{path} is a folder, and {self._node} needs that name.")
        if self._overwrite:
            return
        if self._own and self._intact(self._own) and (other := self._other_input(self._own)):
            _refuse(f"{self._folder} holds the results of {self._node} for {other}")
        clashes: dict[str, list[str]] = {}
        for name in present:
            is_unchanged = has_digest(self._folder / name, outputs[name] or "")
            if not is_unchanged and (why := self._why_kept(name)):
                clashes.setdefault(why, []).append(name)
        displaced = [self._latest["Node"]] if self._latest else []
        for name in {RECORD_NAME, *map(_kept_name, displaced)}:
            if os.path.lexists(path := self._folder / name) and not record_in(path):
                clashes.setdefault("not written by morphosphere", []).append(name)
        if clashes:
            told = "; ".join(f"{some_of(names)} ({why})" for why, names in clashes.items())
            _refuse(f"{self._node} would replace, in {self._folder}, {told}")

    def clear(self) -> None:
        """Keep the record of a different node that wrote here; remove this node's earlier outputs.

        An optional output of an earlier run would otherwise pass for part of this one.
        """
        if self._latest and self._latest["Node"] != self._node:
            (self._folder / RECORD_NAME).replace(self._folder / _kept_name(self._latest["Node"]))
        for name in self._intact(self._own) if self._own else []:
            if not (self._is_input(self._folder / name) or self._why_kept(name)):
                (self._folder / name).unlink()
        if record_in(kept := self._folder / _kept_name(self._node)):
            kept.unlink()

    def _intact(self, record: NodeRecord) -> list[str]:
        files = {Path(name).name: digest for name, digest in output_files(record).items()}
        return list(files.keys() - damaged_files(self._folder, files).keys())

    def _why_kept(self, name: str) -> str | None:
        """None for this node's own result, as it was written."""
        written = {node: output_files(record).get(name) for node, record in self._records.items()}
        makers = [node for node, sha in written.items() if sha]
        intact = [node for node in makers if has_digest(self._folder / name, written[node] or "")]
        if others := [node for node in intact if node != self._node]:
            return f"a result of {others[0]}"
        if intact:
            return None
        return f"changed since {makers[-1]} wrote it" if makers else "not written by morphosphere"

    def _is_input(self, path: Path) -> bool:
        return path.exists() and _inode(path) in self._sources

    @cached_property
    def _sources(self) -> set[tuple[int, int]]:
        files = input_files(self._run["Inputs"])
        return {_inode(path) for file in files for path in with_listed(Path(file["Path"]), file)}

    def _other_input(self, earlier: NodeRecord) -> str | None:
        """An input is the same if it kept its content or its place: it may move, or be mended."""
        for key, value in self._run["Inputs"].items():
            for old in input_files({key: earlier["Inputs"].get(key, [])}):
                if not any(self._is_same(old, new) for new in input_files({key: value})):
                    return old["Path"]
        for key in _CHOOSING:
            then, now = (run["Parameters"].get(key) for run in (earlier, self._run))
            if then and now and set(_words(then)) - set(_words(now)):
                return f"--{key} {' '.join(_words(then))}"
        return None

    def _is_same(self, old: FileEntry, new: FileEntry) -> bool:
        then, now = Path(old["Path"]), Path(new["Path"])
        came_along = now == self._folder / then.name and not then.exists()
        is_in_place = came_along or os.path.realpath(then) == os.path.realpath(now)
        return is_in_place or [*manifest_of(old).values()] == [*manifest_of(new).values()]


def _words(value: str | Iterable[object]) -> list[str]:
    return [value] if isinstance(value, str) else [str(item) for item in value]


def _inode(path: Path) -> tuple[int, int]:
    found = on_disk(path).stat()
    return found.st_dev, found.st_ino


def _kept_name(node: str) -> str:
    return f"provenance.{Path(node).name}.json"


def _refuse(clash: str) -> NoReturn:
    raise InputError(f"{clash}. Use another --out-dir, or give --overwrite.")
