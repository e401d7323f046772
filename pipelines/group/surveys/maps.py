"""What a planned test would have read and drawn on, for a survey to take over."""

from pathlib import Path
from typing import Any

from morphosphere.pipelines.bids.names import file_name, parse_name
from morphosphere.pipelines.store.publishing import Job, ProductFile
from morphosphere.pipelines.store.status import Facts
from morphosphere.pipelines.views.content import PRINT
from morphosphere.studies.glm.spaces.choice import SpaceFiles
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output, Step

_TEST, _ENDINGS = "glm", ("", "_right")
_READ = ("table", "covariates", "phenotypes", *SpaceFiles._fields)
_SCENERY = ("surfaces", "shadings", "names", "pieces", "background")


class SurveyedMaps:
    """``graph`` has the steps that lead up to the test, and ``products`` what they publish.

    ``arguments`` are the test's for its values and covariates. ``drawing`` is the node that
    draws its maps, if it has any, and ``scenery`` that node's arguments for what they lie on.
    """

    def __init__(self, test: Job) -> None:
        self._test, steps = test, test.graph.steps
        self.folder = Path("group", test.unit.label)
        self.arguments = {n: own for n, own in steps[_TEST].arguments.items() if n in _READ}
        drawn = steps.get("picture_significant")
        self.drawing = drawn.node if drawn else None
        shown = drawn.arguments if drawn else {}
        self.scenery = {name: own for name, own in shown.items() if name in _SCENERY}
        needed = _steps_behind([*self.arguments.values(), *self.scenery.values()])
        for step in reversed(steps.values()):
            needed |= _steps_behind(list(step.arguments.values())) if step.name in needed else set()
        self.graph = Graph({name: step for name, step in steps.items() if name in needed})
        self.products = [product for product in test.products if product.output.step in needed]

    def publish(self, output: Output, ending: str, sidecar: Any = None, **entities: str) -> None:
        """Under a name that begins with the model's."""
        name = file_name(ending, model=self._test.unit.label.removeprefix("model-"), **entities)
        self.products.append(ProductFile(output, self.folder / name, sidecar))

    def publish_figure(self, step: Step, desc: str) -> None:
        """With its version for print."""
        self.publish(step["picture"], "figure.png", desc=desc)
        name = self.products[-1].path.name
        self.products.append(ProductFile(step["print_png"], self.folder / PRINT / name))

    def publish_folder(self, step: Step, output: str, name: str = "") -> None:
        """A table or a model in a folder of its own, with any files that it lists."""
        place = self.folder / (name or f"{output}/{output}.tsv")
        self.products.append(ProductFile(step[output], place))

    def map_names(self) -> dict[str, tuple[str, dict[str, str]]]:
        """By output ending: the extension and the entities of the test's own maps."""
        found = {}
        for end in _ENDINGS:
            for product in self._test.products:
                if product.output == Output(_TEST, f"counts{end}"):
                    entities, rest = parse_name(product.path.name)
                    del entities["model"]
                    found[end] = rest.partition(".")[2], entities
        return found

    def job(self, facts: Facts) -> Job:
        """With the test's facts about who entered, and these."""
        test = self._test
        return Job(test.unit, self.graph, self.products, test.sources, test.facts | facts)


def _steps_behind(values: list[Any]) -> set[str]:
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return {item.step for item in items if isinstance(item, Output)}
