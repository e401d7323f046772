"""The correction of several models as one family, which is published as a model of its own."""

from collections.abc import Sequence
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.interfaces.nodes.correct_jointly import correct_jointly
from morphosphere.io.digests import digest_of
from morphosphere.pipelines.bids.names import file_name, parse_name
from morphosphere.pipelines.group.questions import require_same_question
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.reports.joint import step_of
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.publishing import Job, ProductFile
from morphosphere.pipelines.store.status import Facts, ModelFacts
from morphosphere.workflows.graph import Graph

_MAP_OF = {"max": "p_fwe", "fdr": "p_fdr"}


def joint_job(members: Sequence[Job], options: Options) -> Job:
    """It reads the members' published files, so it runs after them."""
    if not members[1:]:
        raise InputError(
            "--joint needs two or more models, and this run has one. Name several measures, as in "
            "--measure thickness area, or several analyses."
        )
    labels = [member.unit.label for member in members]
    name = (
        f"{options.model_name}Joint"
        if options.model_name
        else f"joint{digest_of(sorted(labels))[:6]}"
    )
    unit, graph, products = Unit(options.out_dir, f"model-{name}"), Graph(), []
    question = {"analysis": "joint", "members": sorted(labels)}
    if not options.overwrite:
        require_same_question(unit, question)
    about = {member.unit.label: _about(member) for member in members}
    family = f"Everything that is tested in {', '.join(labels)}."
    files = {member.unit.label: _test_files(member) for member in members}
    p = _MAP_OF.get(options.correction, "p_corrected")
    for label, own in files.items():
        given = {"p": p, "p_right": f"{p}_right", "peaks": "peaks", "regions": "regions"}
        paths = {key: own[output] for key, output in given.items() if output in own}
        others = [files[other]["resamples"] for other in labels if other != label]
        step = graph.add(
            step_of(label), correct_jointly, resamples=own["resamples"], others=others, **paths
        )
        for key, path in paths.items():
            is_map, (entities, ending) = key in ("p", "p_right"), parse_name(path.name)
            entities |= {"model": name, "desc": label.removeprefix("model-")}
            text = f"The table of {label}; p_joint is its corrected p, over the whole family."
            if is_map:
                entities["stat"] = "pJoint"
                text = f"The corrected p of {label}, over the whole family; 1 where not tested."
            sidecar = {"Description": text, "Family": family, "Correction": options.correction}
            output = step[key.replace("p", "p_joint", 1) if is_map else key]
            place = Path("group", unit.label, file_name(ending, **entities))
            products.append(ProductFile(output, place, {**sidecar, **about[label]}))
    facts = Facts(Analysis="joint", Members=labels, Models=about, Question=question)
    facts["Correction"] = options.correction
    return Job(unit, graph, products, members[0].sources, facts)


def _about(member: Job) -> ModelFacts:
    facts = member.facts
    return ModelFacts(
        Analysis=facts["Analysis"],
        Measure=facts["Measure"],
        Formula=facts["Formula"],
        Contrast=facts["Contrast"],
    )


def _test_files(member: Job) -> dict[str, Path]:
    """Where the outputs of its main test are published."""
    own = (product for product in member.products if product.output.step == "glm")
    return {product.output.name: member.unit.out_dir / product.path for product in own}
