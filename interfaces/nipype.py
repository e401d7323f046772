"""Every node as a Nipype interface: ``Spharm``, ``SphereMap``, ``Glm`` and so on.

Their hash covers file content, exact parameters and code, whatever Nipype's ``hash_method``.
"""

import re
import sys
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from nipype import config
from nipype.interfaces import base, utility
from nipype.pipeline import engine
from nipype.pipeline.engine.utils import merge_dict, save_resultfile

from morphosphere.interfaces.engine.fingerprint import fingerprint
from morphosphere.interfaces.engine.records import RECORD_NAME, outputs_intact
from morphosphere.interfaces.engine.signature import (
    REQUIRED,
    Field,
    NodeFunction,
    Signature,
    signature_of,
)
from morphosphere.interfaces.engine.step_folders import prepare_step
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes import node_named, node_names
from morphosphere.io.digests import digest_of
from morphosphere.io.files import file_digest, has_digest

_TRAITS = {int: "Int", float: "Float", bool: "Bool", str: "Str"}


class _InputFile(base.File):  # type: ignore[misc]
    """Made absolute when set, since a Nipype node runs in a folder of its own."""

    def validate(self, owner: Any, name: str, value: Any, return_pathlike: bool = False) -> Any:
        checked = Path(super().validate(owner, name, value)).absolute()
        return checked if return_pathlike else str(checked)


class _Inputs(base.BaseInterfaceInputSpec):  # type: ignore[misc]
    _signature: ClassVar[Signature]
    overwrite = base.traits.Bool(desc="Outside a Node, replace files that another run left.")

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_traitsfree().items() if name != "overwrite"}

    def get_hashval(self, hash_method: str | None = None) -> tuple[list[tuple[str, str]], str]:
        digests = [fingerprint(self._signature, call) for call in self._calls()]
        digest = (digests[0] if len(digests) == 1 else digest_of(digests))[:32]
        return [("fingerprint", digest)], digest

    def _calls(self) -> list[dict[str, Any]]:
        """One, or those of a MapNode, which hashes a copy with a list in each ``iterfield``."""
        given = self.given()
        mapped = [f.name for f in self._signature.inputs if _is_mapped(f, given.get(f.name))]
        rows = zip(*(given[name] for name in mapped), strict=True)
        return [given | dict(zip(mapped, row, strict=True)) for row in rows] or [given]


def _is_mapped(field: Field, value: Any) -> bool:
    if not isinstance(value, list):
        return False
    return not field.many or any(isinstance(item, list) for item in value)


class _Interface(base.SimpleInterface):  # type: ignore[misc]
    _signature: ClassVar[Signature]
    can_resume = True

    def run(self, *arguments: Any, **named: Any) -> Any:
        """Keep a node that calls it from deleting a model's weights, or the maps of a table.

        Nipype deletes every file that is no connected output, and gives an interface no say.
        """
        if isinstance(node := sys._getframe(1).f_locals.get("self"), engine.Node):
            node.config["execution"]["remove_unnecessary_outputs"] = False
        return super().run(*arguments, **named)

    def _run_interface(self, runtime: Any) -> Any:
        runtime.environ = {}  # Nipype would store the whole environment, secrets included.
        arguments = self.inputs.given() | {"overwrite": bool(self.inputs.overwrite)}
        outputs = execute(self._signature.function, out_dir=runtime.cwd, **arguments)
        runtime.record_digest = file_digest(Path(runtime.cwd) / RECORD_NAME)
        results = outputs._asdict() | {"provenance": Path(runtime.cwd) / RECORD_NAME}
        self._results.update({name: value for name, value in results.items() if value is not None})
        return runtime


class Gather(utility.Merge):  # type: ignore[misc]
    """Nipype's Merge, which makes one list of several outputs, without storing the environment."""

    always_run = can_resume = True

    def _run_interface(self, runtime: Any) -> Any:
        runtime.environ = {}
        return runtime


class CheckedNode(engine.Node):  # type: ignore[misc]
    """A Nipype node that also runs again when a cached file was deleted or altered.

    It deletes only what it wrote, where Nipype would empty its whole folder.
    """

    _verdict: tuple[bool, bool] | None = None
    config: Any

    def is_cached(self, rm_outdated: bool = False) -> tuple[bool, bool]:
        """Whether it has results, and whether they are current and intact."""
        if self._verdict is not None:
            return self._verdict
        cached, current = super().is_cached(rm_outdated)
        return cached, current and not self.interface.always_run and self._is_intact()

    def run(self, updatehash: bool = False) -> Any:
        """As Nipype's, but files that are not ours stay in its folder."""
        # Outside a workflow it has none until Nipype's run begins.
        self.config = merge_dict(deepcopy(config._sections), self.config or {})
        is_current = all(self.is_cached()) and not self.overwrite
        if not is_current:
            self._begin()
        self._verdict = is_current, is_current
        try:
            return super().run(updatehash)
        finally:
            self._verdict = None

    def run_alone(self) -> Any:
        """Its outputs, for a caller that needs none of what a workflow's plugins do.

        That takes half of ``run``'s time for a small node. A failure comes as it was raised, where
        Nipype would pass on only the text of a traceback, even of Ctrl-C.
        """
        self.config = {"execution": {"hash_method": "content", "remove_unnecessary_outputs": False}}
        if all(self.is_cached()):
            return self.result.outputs
        sign = self._begin()
        result = self.interface.run(cwd=sign.parent)
        save_resultfile(result, sign.parent, self.name, rebase=True)
        sign.rename(sign.with_name(sign.name.replace("_unfinished", "")))
        return result.outputs

    def _begin(self) -> Path:
        """Nipype leaves a folder alone if it finds this sign of a run to resume."""
        prepare_step(folder := Path(self.output_dir()))
        (sign := folder / f"_0x{self._get_hashval()[1]}_unfinished.json").touch()
        return sign

    def _is_intact(self) -> bool:
        record = Path(self.output_dir()) / RECORD_NAME
        try:
            result = self.result
            is_ours = record.samefile(result.outputs.provenance)
            is_as_written = has_digest(record, result.runtime.record_digest)
        except Exception:  # A damaged pickle can raise anything.
            return False
        return is_ours and is_as_written and outputs_intact(record.parent)


@cache
def nipype_interface(node: NodeFunction) -> Any:
    """The interface class of a node function, with an added ``provenance`` output."""
    signature = signature_of(node)
    inputs = {field.name: _input_trait(field) for field in signature.inputs}
    outputs = {field.name: _trait(field, base.File) for field in signature.outputs}
    outputs["provenance"] = base.File(desc="The provenance record of this run.")
    is_ours = node.__module__.startswith("morphosphere.")
    module = sys.modules[__name__ if is_ours else node.__module__]

    def bound(suffix: str, parent: type, members: dict[str, Any]) -> type:
        """Pickle finds a class by its module and name."""
        name = signature.class_name + ("" if is_ours else "Interface") + suffix
        made = type(parent)(name, (parent,), {"__module__": module.__name__, **members})
        made._signature = signature  # type: ignore[attr-defined]
        setattr(module, name, made)
        return made

    specs = {
        "input_spec": bound("InputSpec", _Inputs, inputs),
        "output_spec": bound("OutputSpec", base.TraitedSpec, outputs),
    }
    return bound("", _Interface, {"__doc__": signature.description, **specs})


def _input_trait(field: Field) -> Any:
    return _trait(field, _InputFile, mandatory=field.default is REQUIRED)


def _trait(field: Field, file: Any, **options: Any) -> Any:
    def single(**options: Any) -> Any:
        if field.choices:
            return base.traits.Enum(*field.choices, **options)
        return (file if field.kind is Path else getattr(base.traits, _TRAITS[field.kind]))(
            **options
        )

    options["desc"] = field.help
    return base.InputMultiObject(single(), **options) if field.many else single(**options)


def __getattr__(name: str) -> Any:
    """Make a class when it is first asked for, which pickle does too."""
    if node := _nodes_by_class().get(re.sub("(In|Out)putSpec$", "", name)):
        nipype_interface(node_named(node))
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_nodes_by_class()})


def _nodes_by_class() -> dict[str, str]:
    return {node.title().replace("_", ""): node for node in node_names()}
