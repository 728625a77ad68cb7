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
    """A replicated grid with three objectives, and names that could be taken for markup."""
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


def opened(browser, study, width=1280, name="index.html", **options):
    """The page with every section open, and a list of every request, error and dialog."""
    page = browser.new_page(viewport={"width": width, "height": 800}, **options)
    complaints = []
    address = (study / "report" / name).as_uri()

    def on_request(request):
        if request.url != address and not request.url.startswith(("data:", "blob:")):
            complaints.append(request.url)

    page.on("request", on_request)
    page.on(
        "console", lambda said: said.type in ("error", "warning") and complaints.append(said.text)
    )
    for event in ("pageerror", "dialog"):
        page.on(event, lambda problem: complaints.append(problem))
    page.goto(address)
    page.evaluate("document.querySelectorAll('.section').forEach(one => one.open = true)")
    page.wait_for_function(
        "[...document.querySelectorAll('.plot')].every(plot => plot.querySelector('svg'))"
    )
    return page, complaints


@pytest.fixture(scope="module", params=[1280, 390])
def page(request, browser, finished_study):
    page, complaints = opened(browser, finished_study, request.param)
    yield page
    assert complaints == []


def test_the_answer_comes_first_and_its_verdicts_are_on_the_screen(page):
    width = page.viewport_size["width"]
    assert (
        page.locator("#finding p")
        .first.text_content()
        .startswith(("Use trial", "Keep the baseline"))
    )
    assert "sedstudy export" in page.locator("#next-steps").text_content()
    verdict = page.locator("#table-comparisons tbody td:nth-child(3)").first.bounding_box()
    assert (
        verdict["x"] + verdict["width"]
        <= width
        == page.evaluate("document.documentElement.scrollWidth")
    )
    assert page.locator(".modebar-btn").count() == 0
    can_drag = page.evaluate(
        "document.querySelector('#chart-front .plot').layout.dragmode !== false"
    )
    assert can_drag == (width == 1280)


def test_the_baseline_is_hovered_and_a_click_gives_its_runs_and_commands(page):
    star = page.locator("#chart-front .point").last
    star.scroll_into_view_if_needed()
    star.hover(force=True)
    assert (
        page.wait_for_selector("#chart-front .hovertext")
        .text_content()
        .startswith("Trial 0, the baseline")
    )
    star.click(force=True)
    card = page.wait_for_selector("dialog[open]").text_content()
    assert all(
        text in card
        for text in ("Trial 0", "pooling.type: mean", "confirmation, seed 2", "--trial 0")
    )
    page.keyboard.press("Escape")


def test_the_trials_are_sorted_filtered_marked_and_keep_their_number_in_view(page):
    table = page.locator("#table-trials")
    for descending in (True, False):
        table.locator("th", has_text="optimizer.lr").click()
        rates = table.locator("tbody td:nth-last-child(3)").all_text_contents()
        assert rates == sorted(rates, key=float, reverse=descending) and len(set(rates)) > 4
    first = table.locator("tbody td").first
    assert first.bounding_box()["x"] == pytest.approx(table.bounding_box()["x"], abs=1)
    assert table.locator("tr.marked").count() >= 2
    table.locator("input").fill("trial > 2 trial<6")
    assert sorted(table.locator("tbody tr:visible td:first-child").all_text_contents()) == [
        "3",
        "4",
        "5",
    ]
    page.locator("#table-time th", has_text="share").click()
    shares = page.locator("#table-time tbody td:last-child").all_text_contents()
    assert shares == sorted(shares, key=lambda share: -float(share.rstrip("%")))


@pytest.mark.parametrize(
    ("item", "button", "file"),
    [
        ("chart-front", "SVG", "figures/front.svg"),
        ("table-front", "CSV", "tables/front.csv"),
        ("table-front", "LaTeX", "tables/front.tex"),
    ],
)
def test_the_page_saves_what_its_folder_holds(page, finished_study, item, button, file):
    with page.expect_download() as download:
        page.locator(f"#{item} .save", has_text=button).click()
    assert download.value.path().read_bytes() == (finished_study / "report" / file).read_bytes()


def test_the_worst_class_has_its_mistakes_and_audio_only_on_request(page, browser, own_study):
    assert "validation clip" in page.locator("[id^=chart-mistake] h3").first.text_content()
    assert "data:audio" not in api.report(own_study).read_text()
    assert not (own_study / "report/listen.html").exists()
    api.report(own_study, listen=True)
    listening, complaints = opened(browser, own_study, page.viewport_size["width"], "listen.html")
    assert "holds excerpts of your recordings" in listening.locator("#finding").text_content()
    listening.wait_for_function("document.querySelector('audio').duration > 1")
    assert listening.locator("img").count() == listening.locator("audio").count() > 2
    assert complaints == []


def test_the_front_has_confirmed_means_wherever_they_exist(finished_study):
    front = pd.read_csv(finished_study / "report/tables/front.csv").set_index("trial")
    means = api.load_study(finished_study).confirmation.groupby("trial").psds2.mean()
    confirmed = front.index.intersection(means.index)
    assert front.psds2[confirmed].tolist() == pytest.approx(means[confirmed].tolist())
    assert 0 in confirmed and (front["fresh seeds"][confirmed] == 2).all()


def test_names_stay_text_in_the_dark_and_in_print(browser, odd_study):
    page, complaints = opened(browser, odd_study, width=390, color_scheme="dark")
    assert ODD_CLASS in page.locator("#table-per-class").text_content()
    assert ODD_ANNOTATOR in page.locator("#table-annotators").text_content()
    assert page.locator("img").count() == 0 and page.locator("[id^=chart-front]").count() == 3
    assert page.locator("[id^=chart-effects] .point").count() > 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(21, 24, 28)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert complaints == []


def test_the_crowd_layer_names_only_habits_that_the_labels_show(odd_study):
    tables = odd_study / "report/tables"
    habits = pd.read_csv(tables / "annotators.csv").set_index("annotator")["worth a look"]
    expected = pd.read_csv(tables / "crowd-layer.csv").set_index("annotator")["the layer expects"]
    assert habits.isna().any() and expected[habits.isna()].isna().all()


def test_the_latex_tables_fit_an_article(odd_study, finished_study, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("LaTeX is not installed")
    tables = [
        path for one in (odd_study, finished_study) for path in one.glob("report/tables/*.tex")
    ]
    expected = {"comparisons", "effects", "per-class", "annotators", "validation-segments"}
    assert expected <= {table.stem for table in tables}
    body = "\n\n".join(table.read_text() for table in tables)
    assert "PSDS2" in body and "psds2" not in body
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    line = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout[-3000:]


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
    assert "still running" in page and "That is provisional" in page
    assert (
        not (own_study / "report/figures/differences-psds1.pdf").exists()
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
