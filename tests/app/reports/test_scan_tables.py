"""The tables of scans, and the exclusion lists that are ticked in them."""

import re
import shutil

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from browser import new_window, opened, saved, visit
from datasets import (
    morphosphere,
)
from large_studies import clone_statuses
from morphosphere.io import read_map
from morphosphere.pipelines.group.level import is_up_to_date
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.reports.study import write_study_report
from morphosphere.pipelines.store.derivatives import Unit
from reported_study import DOSES, LEFT, MARKUP, MODEL, RIGHT, SHAPES


def read_tsv(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False)


def column(table, number):
    return table.locator(f"tbody tr > :nth-child({number})").all_inner_texts()


def scan_names(table):
    return table.locator("tbody a").all_inner_texts()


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
