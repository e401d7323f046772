"""Every node as a Pydra 1.0 task: ``Spharm``, ``SphereMap``, ``Glm`` and so on.

Their hash covers file content, exact parameters and code, and the files that a table lists.
"""

import sys
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

try:
    from fileformats.generic import File, FsObject
    from pydra.compose import python
    from pydra.utils.typing import is_lazy
except ImportError as error:
    raise ImportError("Pydra tasks need Pydra 1.0: install morphosphere[pydra].") from error

from morphosphere.interfaces.engine.fingerprint import fingerprint
from morphosphere.interfaces.engine.records import RECORD_NAME
from morphosphere.interfaces.engine.signature import (
    REQUIRED,
    Field,
    NodeFunction,
    Signature,
    signature_of,
)
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes import node_named, node_names
from morphosphere.io.digests import code_digest, digest_of


class FileWithOthers(File):  # type: ignore[misc]
    """A model or a table, which needs the files beside it."""

    def copy(self, *_: Any, **__: Any) -> Self:
        """It stays in its task's folder. Pydra would copy it alone into that of a workflow."""
        return self


class _Task(python.Task):  # type: ignore[misc]
    _signature: ClassVar[Signature]

    def _compute_hashes(self) -> tuple[str, dict[str, str]]:
        by_field = super()._compute_hashes()[1]
        # Pydra's hash of the wrapper function is the same for every node, and differs by process.
        by_field["function"] = code_digest(self._signature.function.__module__)
        values = {field.name: getattr(self, field.name) for field in self._signature.inputs}
        is_settled = not self._splitter and not any(is_lazy(value) for value in values.values())
        content = fingerprint(self._signature, values) if is_settled else self._signature.command
        return digest_of([by_field, content])[:32], by_field


@cache
def pydra_task(node: NodeFunction) -> Any:
    """The task class of a node function, with an added ``provenance`` output."""
    signature = signature_of(node)

    def run(**arguments: Any) -> Any:
        return (*execute(node, out_dir=Path.cwd(), **arguments), Path.cwd() / RECORD_NAME)

    outputs = {field.name: python.out(type=_output_type(field)) for field in signature.outputs}
    task = python.define(
        run,
        inputs={field.name: _argument(field) for field in signature.inputs},
        outputs=outputs | {"provenance": python.out(type=File)},
        bases=[_Task],
        name=signature.class_name,
    )
    task._signature, task.__doc__ = signature, signature.description
    return task


def _type(field: Field) -> Any:
    kind: Any = (FsObject if field.folder else File) if field.kind is Path else field.kind
    kind = list[kind] if field.many else kind
    return kind | None if field.optional else kind


def _output_type(field: Field) -> Any:
    if not (field.lists_files or field.folder):
        return _type(field)
    return FileWithOthers | None if field.optional else FileWithOthers


def _argument(field: Field) -> Any:
    default = {} if field.default is REQUIRED else {"default": field.default}
    return python.arg(type=_type(field), help=field.help, **default)


for _name in node_names():
    _task = pydra_task(node_named(_name))
    setattr(sys.modules[__name__], _task.__name__, _task)
