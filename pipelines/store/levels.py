"""How much of a scan is kept: everything, or the least that a study needs."""

from dataclasses import replace

from morphosphere.pipelines.options.common import Options, OutputLevel
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.publishing import Job

_TABLES_AND_FIGURES = (".tsv", "_figure.png")


def level_for(unit: Unit, options: Options) -> OutputLevel:
    """A scan that was published in full stays so. The group level takes a scan as it is."""
    if not (status := unit.status()).get("Files"):
        return options.output_level
    had = status.get("Level", "full")
    return had if had == "full" or options.level == "group" else options.output_level


def minimal_job(job: Job) -> Job:
    """With only what the group level tests, the tables, the figures and what is ``essential``.

    A step that leads only to other products is left out.
    """
    tested = {entry["File"] for own in job.facts["Maps"].values() for entry in own.values()}
    kept = [
        product
        for product in job.products
        if product.essential
        or product.path.as_posix() in tested
        or product.path.name.endswith(_TABLES_AND_FIGURES)
    ]
    of_products = job.graph.leading_to(product.output.step for product in job.products)
    for_status = job.graph.steps.keys() - of_products.steps.keys()
    graph = job.graph.leading_to([*(product.output.step for product in kept), *for_status])
    return replace(job, graph=graph, products=kept, level="minimal")
