import json
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from studies import launch_here, write_space

from sedstudy import api
from sedstudy.store.locking import exclusive
from sedstudy.store.study_folder import StudyFolder

ODD_CLASS = "</script><img src=x onerror=alert(1)> $50% & _猫"
ODD_ANNOTATOR = "=SUM(1) \\input{x} [é]"


@pytest.fixture(scope="module")
def odd_study(corpus, tmp_path_factory):
    """A replicated grid with three objectives, one of them minimised, and names that could be taken for markup."""
    folder = tmp_path_factory.mktemp("odd")
    shutil.copytree(corpus, folder / "corpus")
    for table in (folder / "corpus").glob("*.tsv"):
        table.write_text(
            table.read_text().replace("beep", ODD_CLASS).replace("simulated hasty", ODD_ANNOTATOR)
        )
    axes = {
        "crowd.type": {"values": ["none", "matrix"]},
        "loss.strong.type": {"values": ["bce", "balanced"]},
        "train.steps_per_epoch": 12,
    }
    objectives = {"psds2": "maximize", "segment_f1": "maximize", "segment_er": "minimize"}
    space = write_space(
        folder,
        axes,
        objectives=objectives,
        sampler={"type": "grid"},
        pruning=None,
        confirm={"top": "all", "seeds": 2},
    )
    return launch_here(space, folder / "corpus", folder / "study").folder.path


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def opened(browser, study, width=1200):
    """The page, and a list that collects every request, error and dialog."""
    page, complaints, address = (
        browser.new_page(viewport={"width": width, "height": 800}),
        [],
        (study / "report/index.html").as_uri(),
    )
    page.on("request", lambda request: request.url == address or complaints.append(request.url))
    page.on(
        "console",
        lambda message: message.type in ("error", "warning") and complaints.append(message.text),
    )
    for event in ("pageerror", "dialog"):
        page.on(event, lambda problem: complaints.append(problem))
    page.goto(address)
    page.wait_for_function(
        "[...document.querySelectorAll('.plot')].every(plot => plot.querySelector('svg'))"
    )
    return page, complaints


def test_the_page_works_offline_with_hovering_and_sorting(browser, finished_study):
    page, complaints = opened(browser, finished_study)
    point = page.locator("#chart-front .point").last
    point.scroll_into_view_if_needed()
    point.hover(force=True)
    page.wait_for_selector("#chart-front .hovertext")
    assert "psds1" in page.locator("#chart-front .hovertext").text_content()
    for descending in (True, False):
        page.locator("#table-trials th", has_text="optimizer.lr").click()
        rates = page.locator("#table-trials tbody tr td:nth-last-child(3)").all_text_contents()
        assert rates == sorted(rates, key=float, reverse=descending) and len(set(rates)) > 4
    assert complaints == []


def test_names_stay_text_on_the_page_and_it_fits_a_phone(browser, odd_study):
    page, complaints = opened(browser, odd_study, width=375)
    assert ODD_CLASS in page.locator("#table-per-class").text_content()
    assert ODD_ANNOTATOR in page.locator("#table-annotators").text_content()
    assert page.locator("img").count() == 0 and page.locator("[id^=chart-front]").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert complaints == []


def test_the_latex_tables_compile(odd_study, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("LaTeX is not installed")
    tables = sorted((odd_study / "report/tables").glob("*.tex"))
    assert {"comparisons", "effects", "per-class", "annotators", "validation-segments"} <= {
        table.stem for table in tables
    }
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}"
        + "\n\n".join(table.read_text() for table in tables)
        + r"\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout[-2000:]


def test_names_stay_text_in_csv_and_figures(odd_study):
    assert (
        f"'{ODD_ANNOTATOR}"
        in pd.read_csv(odd_study / "report/tables/annotators.csv").annotator.tolist()
    )
    assert (odd_study / "report/figures/roc-psds1.pdf").read_bytes().startswith(b"%PDF")
    assert "<img" not in (odd_study / "report/figures/roc-psds1.svg").read_text().replace(
        "<!-- </script><img", ""
    )


def test_effects_are_given_only_where_the_design_allows(odd_study, finished_study):
    effects = pd.read_csv(odd_study / "report/tables/effects.csv").set_index(["term", "objective"])
    study = api.load_study(odd_study)
    means = (
        study.confirmation.merge(study.trials[["trial", "crowd.type"]])
        .groupby("crowd.type")
        .segment_er.mean()
    )
    assert effects.effect["crowd: matrix against none", "segment_er"] == pytest.approx(
        means["matrix"] - means["none"]
    )
    assert not (finished_study / "report/tables/effects.csv").exists()
    assert "associations and not effects" in (finished_study / "report/index.html").read_text()


def test_a_running_study_is_provisional_and_leaves_no_stale_file(own_study):
    folder = StudyFolder(own_study)
    shutil.rmtree(own_study / "confirm")
    folder.save_launches([replace(launch, finished=False) for launch in folder.load()[1].launches])
    (own_study / "report/figures/mine.pdf").write_text("mine")
    with exclusive(own_study):
        page = api.report(own_study).read_text()
    assert "still running" in page and "The front is provisional" in page
    assert (
        not (own_study / "report/figures/confirmation.pdf").exists()
        and (own_study / "report/figures/mine.pdf").exists()
    )


def test_a_fault_is_shown_first(own_study):
    path = own_study / f"trials/{api.load_study(own_study).front_numbers[0]:04d}/official.json"
    opinions = json.loads(path.read_text())
    assert len(opinions) == 13 and all(one["status"] in ("agrees", "explained") for one in opinions)
    path.write_text(json.dumps([opinions[0] | {"status": "fault"}]))
    assert '<div id="finding">\n  <p>FAULT' in api.report(own_study).read_text()


def test_a_report_of_a_thousand_trials_stays_under_15_megabytes(own_study, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    study = api.load_study(own_study)
    model = study.records[0]
    for number in range(8, 1000):
        metrics = {name: value * 0.999 - 1e-6 * number for name, value in model.metrics.items()}
        trial = replace(model, trial=number, is_baseline=False, metrics=metrics)
        study.folder.save_run(trial)
        for name in ("history.json", "result.json"):
            (study.folder.run(trial.name).path / name).symlink_to(own_study / "trials/0000" / name)
    assert api.report(own_study).stat().st_size < 15e6
    assert len(pd.read_parquet(own_study / "report/trials.parquet")) == 1000
