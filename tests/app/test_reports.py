"""The reports in Chromium: tables of scans, exclusion lists, surface views and the workflow."""

import base64
import io
import json
import re
import shutil
from urllib.parse import unquote

import networkx
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from browser import launched, new_window, opened, saved, visit
from datasets import (
    activities,
    bean,
    morphosphere,
    write_dataset,
    write_label_image,
    write_subject,
)
from large_studies import clone_statuses
from morphosphere.io import read_map
from morphosphere.pipelines.group.level import is_up_to_date
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.reports.group import write_group_report
from morphosphere.pipelines.reports.study import write_study_report
from morphosphere.pipelines.reports.subject import write_subject_report
from morphosphere.pipelines.store.derivatives import Unit

MARKUP = "</script><img src=x onerror=alert(1)>"
DOSES = np.array([0, 1, 3, 6, 10])
LEFT = 3 - 0.1 * DOSES + [0.002, -0.003, 0.001, 0.002, -0.001]
RIGHT = np.array([4.0, 4.02, 3.97, 4.03, 3.99])
MODEL = ("group", "--formula", "dose", "--contrast", "dose", "--permutations", "200")
SHAPES = ("--analyses", "subcortex")


@pytest.fixture(scope="module")
def browser(chromium):
    with launched(chromium) as running:
        yield running


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """With the dose, the left cortex thins and the left hippocampus grows. The right ones don't."""
    folder = tmp_path_factory.mktemp("reports") / "étude #1"
    rows = [f"sub-{k}\t{dose}\t{MARKUP if k % 2 else '!'}" for k, dose in enumerate(DOSES)]
    table = "\n".join(
        ["participant_id\tdose\t<i>site</i>", *rows, "sub-5\t8\t!", f"{MARKUP}\t1\t!"]
    )
    bids, out = write_dataset(folder / "bids", table), folder / "out"
    (bids / "dataset_description.json").write_text(json.dumps({"Name": MARKUP}))
    for k, dose in enumerate(DOSES):
        subject = bids / f"derivatives/freesurfer/sub-{k}"
        write_subject(subject, "L", LEFT[k])
        write_subject(subject, "R", RIGHT[k])
        bodies = {17: bean(0.9 + 0.02 * dose), 53: bean(RIGHT[k] / 4, side=-1)}
        write_label_image(subject / "mri/aseg.mgz", bodies)
    morphosphere(bids, out, "participant", "--density", "10k", "--degree", 8)
    morphosphere(bids, out, *MODEL, "--model-name", "dose")
    return bids, out


def read_tsv(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False)


def pixels(view):
    address = view.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    content = base64.b64decode(address.partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), int)


def pointed_at(view, x, y=270):
    """The part and the value that the view reads out. Its middle is at (420, 270)."""
    view.locator("canvas").hover(position={"x": x, "y": y})
    part, _, value = view.locator("output").inner_text().partition("; ")
    return part, float(value.rpartition(": ")[2]) if value else None


def look_from(view, side):
    view.get_by_role("button", name=side, exact=True).click()


def column(table, number):
    return table.locator(f"tbody tr > :nth-child({number})").all_inner_texts()


def scan_names(table):
    return table.locator("tbody a").all_inner_texts()


def test_the_cortical_result_is_shown_on_the_side_that_has_it(study, browser, tmp_path):
    with opened(browser, study[1] / "group_model-dose.html") as page:
        view = page.locator(".view")
        # From above the person's left is on the left, and from the front on the right.
        for side, (left, right) in {"above": (350, 490), "front": (490, 350)}.items():
            look_from(view, side)
            part, t = pointed_at(view, left)
            assert (part, t < -10) == ("left hemisphere", True)
            assert pointed_at(view, right) == ("right hemisphere", None)
            image = pixels(view)[:1000]
            blue = np.nonzero(image[..., 2] - image[..., 0] > 40)[1] / 2
            assert len(blue) > 10_000
            assert (np.sign(blue - 420) == np.sign(left - 420)).all()
        view.get_by_label("Map").select_option("Effect (mm per unit of dose)")
        for side, thickness in {"left": LEFT, "right": RIGHT}.items():
            look_from(view, side)
            # Values are coded in 4,000 steps over 0.2 mm.
            slope = pytest.approx(np.polyfit(DOSES, thickness, 1)[0], abs=1e-4)
            assert pointed_at(view, 420, 220) == (f"{side} hemisphere", slope)
        picture = saved(page, view.get_by_text("Save picture"), tmp_path)
        assert Image.open(picture).width > 2400
        links = [link.get_attribute("href") for link in page.get_by_text("for print").all()]
    with opened(browser, study[1] / "people_model-dose.html") as page:
        plot = study[1] / page.get_by_text("for print").get_attribute("href")
    assert [Image.open(study[1] / link).width for link in links] == [2160] * 3
    assert plot.read_bytes()[:4] == b"%PDF"
    # Thinning is blue. The left hemisphere fills the first column, and half of the second.
    image = np.asarray(Image.open(next(study[1] / n for n in links if "significant" in n)), int)
    above, below = np.array_split((image[..., 2] - image[..., 0] > 40)[:-200], 2)
    sixths = [[part.any() for part in np.split(row, 6, axis=1)] for row in (above, below)]
    assert sixths == [[1, 1, 1, 0, 0, 0], [1, 1, 0, 1, 0, 0]]


def test_the_letters_follow_the_brain_and_nothing_is_mirrored(study, browser):
    record = """() => {
        const draw = CanvasRenderingContext2D.prototype.fillText;
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            window.places[text] = [x, y];
            draw.call(this, text, x, y);
        };
    }"""
    # What lies at the left edge, and at the top, for someone who stands on that side of a head.
    expected = {"left": "AS", "right": "PS", "above": "LA", "below": "RA", "front": "RS"}
    with opened(browser, study[1] / "sub-0.html") as page:
        view = page.locator(".view").first
        page.evaluate(record)
        for side, letters in expected.items():
            page.evaluate("() => { window.places = {}; }")
            look_from(view, side)
            places = {k: v for k, v in page.evaluate("() => places").items() if k in set("LRAPSI")}
            assert "".join(min(places, key=lambda k: places[k][axis]) for axis in (0, 1)) == letters
        # Seen from the left, the temporal pole lies to the left of the middle, and below it.
        look_from(view, "left")
        assert pointed_at(view, 420) == ("left hemisphere", pytest.approx(LEFT[0], abs=0.01))
        brain = pixels(view)[100:980, 380:1300].min(axis=2) < 200
        rows, columns = np.nonzero(brain)
        assert columns[rows > rows.max() - 10].mean() < columns.mean()
        assert rows[columns > columns.max() - 10].mean() > rows.mean()


def test_dragging_and_keys_turn_the_view_alike(study, browser):
    with opened(browser, study[1] / "sub-0.html") as page:
        view = page.locator(".view").first
        look_from(view, "left")
        from_left = pixels(view)
        look_from(view, "behind")
        assert (pixels(view) != from_left).mean() > 0.1
        canvas = view.locator("canvas")
        # Pulling the back of the head to the right, by a degree for two pixels, shows its left.
        ends = {"source_position": {"x": 300, "y": 200}, "target_position": {"x": 480, "y": 200}}
        canvas.drag_to(canvas, **ends)
        page.mouse.move(0, 0)
        np.testing.assert_array_equal(pixels(view), from_left)
        look_from(view, "behind")
        for _ in range(6):
            canvas.press("ArrowRight")
        np.testing.assert_array_equal(pixels(view), from_left)
        canvas.press("+")
        assert (pixels(view) < 255).sum() > 1.2 * (from_left < 255).sum()


def test_shapes_lie_on_their_own_sides(study, browser):
    with opened(browser, study[1] / "group_model-doseSubcortex.html") as page:
        view = page.locator(".view")
        view.get_by_label("Map").select_option("Effect (mm per unit of dose)")
        (left, _), (right, none) = pointed_at(view, 260), pointed_at(view, 580)
        assert (left, right) == ("left hippocampus", "right hippocampus")
        # The body is 3.6 mm high, and grows by 2% a unit. Voxels move one point's slope by 0.03.
        growth = np.mean([pointed_at(view, 260, y)[1] for y in range(210, 300, 20)])
        assert (growth, none) == (pytest.approx(0.07, abs=0.04), pytest.approx(0, abs=0.02))
        view.get_by_label("Show").select_option("right hippocampus")
        assert pointed_at(view, 440)[0] == "right hippocampus"
    with opened(browser, study[1] / "sub-2.html") as page:
        view = page.locator("#sub-2_desc-subcortex .view")
        assert pointed_at(view, 260) == ("left hippocampus", None)
        assert "<b>front</b>" in page.locator("body").text_content()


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


def test_a_saved_list_is_read_by_the_group_level_and_text_stays_text(study, browser, tmp_path):
    bids, out = study
    reason = f'=1+1 "{MARKUP}"'
    with opened(browser, out / "qc.html") as page:
        assert MARKUP in page.locator("body").inner_text()
        cortex, subcortex = page.locator(".scans").all()
        cortex.get_by_label("Exclude sub-2").check()
        cortex.get_by_label("Reason for sub-2").fill(reason.replace(" ", "\t", 1))
        subcortex.get_by_label("Exclude sub-4").check()
        subcortex.get_by_label("Reason for sub-4").fill("")
        page.reload()
        expect(subcortex.get_by_label("Exclude sub-4")).to_be_checked()
        expect(subcortex.get_by_label("Reason for sub-4")).to_have_value("")
        listed = saved(page, page.get_by_text("Save exclusion list"), tmp_path)
    rows = [["sub-2", "n/a", "cortex", f"'{reason}"], ["sub-4", "n/a", "subcortex", "n/a"]]
    assert read_tsv(listed).values.tolist() == rows

    formula = "dose + `<i>site</i>`"
    words = [bids, out, *MODEL, "--analyses", "cortex", "--formula", formula, "--exclude", listed]
    assert not is_up_to_date(parse_options(list(map(str, words))))
    said = morphosphere(*words)
    assert is_up_to_date(parse_options(list(map(str, words))))
    assert f"sub-2 was excluded: {reason}" in said
    label = re.search(r"group_(model-\w+)\.html", said)[1]
    assert Unit(out, label).status()["Excluded"] == {"sub-2": reason}
    kept = [0, 1, 3, 4]
    design = np.column_stack([np.ones(5), DOSES, np.arange(5) % 2])[kept]
    effect = read_map(next(out.glob(f"group/{label}/*hemi-R*_stat-effect_*.gii")))
    slope = np.linalg.lstsq(design, RIGHT[kept])[0][1]
    np.testing.assert_allclose(effect[effect != 0], slope, atol=1e-6)

    with opened(browser, out / f"group_{label}.html") as page:
        text = page.locator("body").inner_text()
        assert f"thickness ~ {formula}" in text
        assert f"{MARKUP} (n = 2)" in text
        assert page.locator("i, img[onerror]").count() == 0
    with opened(browser, out / f"people_{label}.html") as page:
        assert f"{MARKUP} has no map" in page.locator("body").inner_text()
        assert reason in "".join(column(page.locator(".scans"), 3))
        assert page.locator("i, img[onerror]").count() == 0
        assert page.get_by_label("Exclude sub-2").is_disabled()
        page.get_by_label("Exclude sub-0").check()
        page.get_by_label("Leave each out of").select_option("every analysis")
        again = read_tsv(saved(page, page.get_by_text("Save exclusion list"), tmp_path / "again"))
    assert again.values.tolist()[:2] == rows
    assert again.values.tolist()[2][:3] == ["sub-0", "n/a", "all"]

    said = morphosphere(bids, out, *MODEL, "--model-name", "dose", "--exclude", listed, status=2)
    assert "model-dose already holds the results of another question: sub-2 is now excluded" in said


def test_a_thousand_subjects_load_and_sort_with_the_worst_first(study, browser, tmp_path, rng):
    out = clone_statuses(study[1], "sub-0", tmp_path / "out", 1000, rng)
    Unit(out, "sub-00900").update_status(Status="failed", Error=f"={MARKUP}")
    for name, step, result in [
        ("sub-00800", "R_registration_check", {"correlation": 0.1}),
        ("sub-00700", "L_white", {"area_mm2": 100.0}),
        ("sub-00600", "L_white", {"area_mm2": 30_000.0}),
        ("sub-00500_desc-subcortex", "leftHippocampus_fit", {"volume_mm3": 5000.0}),
    ]:
        results = Unit(out, name).status()["Results"]
        Unit(out, name).update_status(Results=results | {step: results[step] | result})
    report = write_study_report(out)
    assert report.stat().st_size < 400_000
    table = read_tsv(out / "qc/cortex.tsv")
    worst = ["sub-00900", "sub-00800", "sub-00700", "sub-00600"]
    assert table.participant_id[:4].tolist() == worst
    assert table.status.tolist() == ["failed", "unusable", "check", "check"] + ["ok"] * 996
    with opened(browser, report) as page:
        cortex, subcortex = page.locator(".scans").all()
        assert (scan_names(cortex)[:4], scan_names(subcortex)[0]) == (worst, "sub-00500")
        assert MARKUP in column(cortex, 3)[0]
        assert subcortex.locator(".outlier").all_inner_texts() == ["5,000"]
        assert subcortex.locator("a").first.evaluate("a => a.href") == (
            f"{out.as_uri()}/sub-00500.html#sub-00500_desc-subcortex"
        )
        measured = table[1:].astype({"left_area_cm2": float}).set_index("participant_id")
        for ascending in (True, False):
            cortex.get_by_text("Left white area (cm²)", exact=True).click()
            expected = measured.left_area_cm2.sort_values(ascending=ascending)[100:200]
            cortex.get_by_text("Next").click()
            # The page keeps two more decimals than it shows.
            np.testing.assert_allclose(
                measured.left_area_cm2[scan_names(cortex)], expected, 0, 0.01
            )
        cortex.get_by_role("searchbox").fill("sub-0012")
        assert sorted(scan_names(cortex)) == [f"sub-0012{k}" for k in range(10)]
        cortex.get_by_role("searchbox").fill("")
        cortex.get_by_label("Show").select_option("those with findings")
        cortex.get_by_text("Tick all found").click()
        listed = read_tsv(saved(page, page.get_by_text("Save exclusion list"), tmp_path))
    assert listed.participant_id.tolist() == worst[::-1]
    assert listed.reason[0].startswith("Left white area (cm²) is low: 300; the median is")


def test_the_table_of_scans_has_each_hemispheres_mean_thickness(study):
    table = read_tsv(study[1] / "qc/cortex.tsv").sort_values("participant_id")
    found = table[["left_thickness_mm", "right_thickness_mm"]]
    np.testing.assert_allclose(found, np.column_stack([LEFT, RIGHT]), rtol=1e-6)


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


@pytest.fixture(scope="module")
def mixed(study, tmp_path_factory):
    """The study with failed scans, an outlier, an excluded one, and a model with no finding.

    sub-5 has joined it with three sessions, of which the last has no hippocampus.
    """
    folder, unused = tmp_path_factory.mktemp("mixed") / "study", shutil.ignore_patterns(".work")
    shutil.copytree(study[1].parent, folder, ignore=unused)
    bids, out = folder / "bids", folder / "out"
    (listed := out.with_name("exclude.txt")).write_text("sub-4  # moved")
    site = "`<i>site</i>`"
    words = ("--analyses", "cortex", "--model-name", "none", "--exclude", listed)
    morphosphere(bids, out, *MODEL, *words, "--formula", site, "--contrast", site)
    for session, size in enumerate((1.06, 0.7, 0), 1):
        bodies = {17: bean(size), 53: bean(1.0, side=-1)} if size else {2: bean(1.0)}
        write_label_image(bids / f"derivatives/freesurfer/sub-5_ses-{session}/mri/aseg.mgz", bodies)
    morphosphere(bids, out, "participant", *SHAPES, "--participant-label", 5, status=1)
    Unit(out, "sub-1_desc-subcortex").update_status(Status="failed", Error=MARKUP)
    results = Unit(out, "sub-3").status()["Results"]
    results["L_white"]["area_mm2"] = 100.0
    Unit(out, "sub-3").update_status(Results=results)
    write_study_report(out)
    return out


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


def test_a_flagged_scans_page_says_why_until_it_is_cleared(study, mixed, tmp_path):
    why = "Cortex of sub-3 needs a look: Left white area (cm²) is low"
    assert why in (mixed / "sub-3.html").read_text()
    out = shutil.copytree(mixed, tmp_path / "out")
    shutil.copy(Unit(study[1], "sub-3").status_file, Unit(out, "sub-3").status_file)
    (out / "index.html").write_text("Mine")
    write_study_report(out)
    assert why not in (out / "sub-3.html").read_text()
    assert (out / "index.html").read_text() == "Mine"


def test_ticks_are_one_list_over_tabs_pages_reloads_and_back(mixed, browser, tmp_path):
    out = shutil.copytree(mixed, tmp_path / "out")
    # A tab learns of another's change a moment later, so each change is waited for.
    with new_window(browser) as window:
        first = visit(window.new_page(), out / "qc.html")
        second = visit(window.new_page(), out / "people_model-dose.html")
        second.get_by_label("Exclude sub-2").check()
        first.get_by_label("Exclude sub-0").first.check()
        expect(first.get_by_label("Exclude sub-2").first).to_be_checked()
        expect(second.get_by_label("Exclude sub-0")).to_be_checked()
        first.get_by_label("Leave each out of").select_option("every analysis")
        first.reload()
        expect(first.get_by_label("Leave each out of")).to_have_value("every analysis")
        expect(second.get_by_label("Leave each out of")).to_have_value("every analysis")
        expect(first.locator(".saving")).to_contain_text("2 ticked")
        listed = read_tsv(saved(first, first.get_by_text("Save exclusion list"), tmp_path))
        assert listed.values[:, [0, 2]].tolist() == [["sub-0", "all"], ["sub-2", "all"]]

        first.get_by_role("link", name="The study").click()
        first.wait_for_url("**/index.html")
        second.get_by_label("Leave each out of").select_option(index=0)
        second.get_by_label("Exclude sub-0").uncheck()
        first.go_back()
        expect(first.get_by_label("Leave each out of")).to_have_value(
            "the analysis it is ticked in"
        )
        expect(first.get_by_label("Exclude sub-0").first).not_to_be_checked()
        expect(first.locator(".saving")).to_contain_text("1 ticked")
        listed = read_tsv(saved(first, first.get_by_text("Save exclusion list"), tmp_path))
        assert listed.values[:, [0, 2]].tolist() == [["sub-2", "cortex"]]

        # Another study, at the same address.
        shutil.rmtree(out / "prov/tables")
        write_study_report(out)
        first.reload()
        expect(first.locator(".saving")).to_contain_text("0 ticked")


def test_one_session_is_found_ticked_and_left_out_of_a_model_of_volumes(mixed, browser, tmp_path):
    bids, out = (shutil.copytree(mixed.with_name(n), tmp_path / n) for n in ("bids", "out"))
    with new_window(browser) as window:
        page = visit(window.new_page(), out / "index.html")
        page.get_by_role("link", name="sub-5_ses-3").click()
        expect(page.locator(":target .failure")).to_contain_text("No result")
        expect(page.locator("section h2")).to_have_text([re.compile(f"ses-{k}$") for k in "123"])
        page.get_by_role("link", name="Quality control").click()
        page.wait_for_url("**/qc.html")
        page.get_by_label("Exclude sub-5_ses-2").press("Space")
        page.get_by_label("Reason for sub-5_ses-2").fill("moved")
        expect(page.get_by_label("Exclude sub-5_ses-1")).not_to_be_checked()
        listed = saved(page, page.get_by_text("Save exclusion list"), tmp_path)
    assert read_tsv(listed).values.tolist() == [["sub-5", "ses-2", "subcortex", "moved"]]

    words = ("--measure", "volume", "--model-name", "size", "--exclude", listed)
    morphosphere(bids, out, *MODEL, *SHAPES, *words)
    with opened(browser, out / "people_model-size.html") as page:
        table = page.locator(".scans")
        verdicts = dict(zip(scan_names(table), column(table, 2), strict=True))
    assert [verdicts[f"sub-5_ses-{k}"] for k in "123"] == ["ok", "excluded", "failed"]
    with opened(browser, out / "group_model-size.html") as page:
        assert page.get_by_alt_text("Estimates").is_visible()
        forest = out / page.get_by_text("PDF for print").get_attribute("href")
    assert forest.read_bytes().startswith(b"%PDF")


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


def test_the_keyboard_and_a_finger_read_values_and_focus_stays_in_sight(mixed, browser):
    with new_window(browser, 1000, 450, has_touch=True) as window:
        page = visit(window.new_page(), mixed / "sub-0.html")
        view = page.locator(".view").first
        look_from(view, "above")
        for _ in range(7):
            view.locator("canvas").press("Shift+ArrowLeft")
        expect(view.locator("output")).to_have_text(re.compile(r"^left hemisphere; .*: 3$"))
        view.locator("canvas").tap(position={"x": 490, "y": 270})
        expect(view.locator("output")).to_have_text(re.compile(r"^right hemisphere; .*: 4$"))

        visit(page, mixed / "qc.html")
        bar = page.locator(".saving")
        for box in page.get_by_role("checkbox").all():
            box.focus()
            assert box.bounding_box()["y"] + box.bounding_box()["height"] <= bar.bounding_box()["y"]
