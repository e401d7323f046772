"""What follows from the options' declarations, and must stay as earlier releases stored it."""

import inspect

from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.smooth import smooth
from morphosphere.pipelines.group.waiting import group_label
from morphosphere.pipelines.options.parsing import parse_options


def test_the_app_and_a_node_have_one_default():
    options = parse_options(["b", "o", "group"])
    for node, name in ((smooth, "fwhm"), (glm, "permutations"), (glm, "cluster_p")):
        assert getattr(options, name) == inspect.signature(node).parameters[name].default


def test_a_group_job_is_claimed_under_the_label_that_earlier_releases_gave_it():
    words = "--seed 1 --odf-fwhm 3 --modes 2 --time age --size remove --contrast a --formula a"
    assert group_label(parse_options(["/b", "/o", "group", *words.split()])) == "group-e96b30"


def test_one_run_cannot_change_the_next_ones_defaults():
    parse_options(["b", "o", "group"]).atlas.append("aparc")
    assert parse_options(["b", "o", "group"]).atlas == []
