"""What the pages say, how they link and fit, and when they are written again."""

import re
import shutil
from urllib.parse import unquote

import networkx
import numpy as np
import pytest

from browser import opened
from datasets import (
    activities,
)
from morphosphere.pipelines.reports.group import write_group_report
from morphosphere.pipelines.reports.study import write_study_report
from morphosphere.pipelines.reports.subject import write_subject_report
from morphosphere.pipelines.store.derivatives import Unit
from reported_study import MARKUP


def test_the_workflow_shows_every_step_legibly(study, browser):
    steps = activities(study[1], "sub0")
    assert len(steps) > 70
    with opened(browser, study[1] / "sub-0.html") as page:
        graph = page.locator("#sub-0 .workflow")
        names = ", ".join(filter(None, graph.locator("g title").all_text_contents())).split(", ")
        assert sorted(names) == sorted(steps)
        arrows = graph.locator("path title").all_text_contents()
        assert {"spharm → spharm-geometry", "resample → smooth"} <= set(arrows)
        assert not [arrow for arrow in arrows if arrow.startswith(("smooth", "picture"))]
        edges = """all => all.map(one => one.getBoundingClientRect())
            .map(box => [box.left, box.top, box.right, box.bottom])"""
        boxes, words = (np.array(graph.locator(t).evaluate_all(edges)) for t in ("rect", "text"))
        assert (words[:, 3] - words[:, 1]).min() > 10
        assert ((words[:, 0] > boxes[:, 0]) & (words[:, 2] < boxes[:, 2])).all()
        starts_first = (boxes[:, None, :2] < boxes[None, :, 2:]).all(axis=2)
        assert (starts_first & starts_first.T).sum() == len(boxes)


def test_a_models_page_needs_only_what_was_published(study, tmp_path):
    out = shutil.copytree(
        study[1], tmp_path / "out", ignore=shutil.ignore_patterns(".work", "*.html")
    )
    for label in ("model-dose", "model-doseSubcortex"):
        page = write_group_report(Unit(out, label)).path
        assert page.read_bytes() == (study[1] / page.name).read_bytes()


def test_a_subjects_page_is_written_again_only_if_it_would_change(study, tmp_path):
    out = shutil.copytree(
        study[1], tmp_path / "out", ignore=shutil.ignore_patterns(".work", "group")
    )
    page, figure = out / "sub-1.html", next(out.glob("sub-1/figures/*thickness*"))
    expected = page.read_bytes()
    hidden = figure.rename(tmp_path / figure.name)
    assert write_subject_report(out, "1").read_bytes() == expected
    page.unlink()
    assert "Outputs were deleted or damaged" in write_subject_report(out, "1").read_text()
    hidden.rename(figure)
    assert write_subject_report(out, "1").read_bytes() == expected
    Unit(out, "sub-1").update_status(Status="withdrawn", Error="it has gone.")
    assert "No result: it has gone." in write_subject_report(out, "1").read_text()


def test_the_front_page_gives_each_finding_and_who_needs_a_look(mixed, browser):
    with opened(browser, mixed / "index.html") as page:
        text = page.locator("body").inner_text()
    assert re.search(r"vertices \([\d,]+ mm²\), values fall with dose", text)
    assert "in 5 people; dose: a slope over 5 values from 0 to 10" in text
    assert "Nothing is significant for" in text
    assert "model-doseSubcortex" in text.partition("This model is out of date")[0]
    assert f"sub-1 (failed): failed at the participant level: {MARKUP}" in text
    assert "sub-3 (check): Left white area (cm²) is low" in text


def test_every_page_reaches_every_other_and_no_link_is_broken(mixed):
    pages = {path.name: path.read_text() for path in mixed.glob("*.html")}
    links = networkx.DiGraph()
    for name, text in pages.items():
        markup = re.sub(r"<script type=.module.>.*", "", text, flags=re.DOTALL)
        # The tables of scans are drawn by script, with a link in each row.
        rows = re.findall(r'\["(sub-\w+)",(?:null|"ses-\w+"),"\w', markup)
        for link in re.findall(r'href="(.*?)"', markup) + [f"{who}.html" for who in rows]:
            target, _, anchor = unquote(link).partition("#")
            assert (mixed / (target or name)).exists()
            assert not anchor or f'id="{anchor}"' in pages[target or name]
            links.add_edge(name, target)
    assert set(pages) <= set(links)
    assert networkx.is_strongly_connected(links.subgraph(pages))


def test_a_models_report_names_nobody(mixed):
    for page in mixed.glob("group_*.html"):
        assert not re.search(r"sub-?\d\b|Each person.s value</h3>|Contact sheet", page.read_text())
    people = (mixed / "people_model-none.html").read_text()
    assert "sub-4 was excluded: moved" in people


def test_a_model_that_found_nothing_does_not_seem_to_have(mixed):
    for name, is_empty in {"none": True, "dose": False}.items():
        assert (
            "nothing is coloured" in (mixed / f"group_model-{name}.html").read_text()
        ) == is_empty
        assert (
            "Means over the cluster" in (mixed / f"people_model-{name}.html").read_text()
        ) != is_empty


def test_a_flagged_scans_page_says_why_until_it_is_cleared(study, mixed, tmp_path):
    why = "Cortex of sub-3 needs a look: Left white area (cm²) is low"
    assert why in (mixed / "sub-3.html").read_text()
    out = shutil.copytree(mixed, tmp_path / "out")
    shutil.copy(Unit(study[1], "sub-3").status_file, Unit(out, "sub-3").status_file)
    (out / "index.html").write_text("Mine")
    write_study_report(out)
    assert why not in (out / "sub-3.html").read_text()
    assert (out / "index.html").read_text() == "Mine"


@pytest.mark.parametrize(
    "name",
    [
        "index",
        "qc",
        "sub-0",
        "sub-5",
        "people_model-none",
        "group_model-none",
        "group_model-doseSubcortex",
    ],
)
def test_nothing_overflows_a_narrow_window_or_a_printed_sheet(mixed, browser, name):
    with opened(browser, mixed / f"{name}.html") as page:
        # An A4 sheet has 703 pixels between its margins.
        for media, width in (("screen", 960), ("screen", 400), ("print", 703)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
