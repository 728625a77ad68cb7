"""Assembles the report folder: the page, and the figures and tables for a paper."""

import re
from collections.abc import Sequence
from pathlib import Path

from plotly.offline import get_plotlyjs

from sedstudy.analysis.ablation import ablations_of
from sedstudy.analysis.finding import finding
from sedstudy.analysis.study import Study
from sedstudy.files import write_atomically
from sedstudy.report import drawing, next_steps
from sedstudy.report.chart import Chart
from sedstudy.report.latex import to_latex
from sedstudy.report.pages import asset, render
from sedstudy.report.sections import Section, sections_of
from sedstudy.report.table import ResultTable, to_csv
from sedstudy.study.space_files import configuration_space, study_space

Files = dict[str, bytes | str]
"""By their path within the report's folder."""


def write_report(study: Study) -> Path:
    """Rewrites the report's folder, and returns the path of its page."""
    sections = sections_of(study)
    files = _run_files(study) | _space_files(study)
    downloads: dict[str, dict[str, str]] = {}
    for item in (item for section in sections for item in section.shown):
        if isinstance(item, Chart) and item.for_paper:
            drawn = drawing.for_paper(item)
            files |= {f"figures/{_file_name(item)}.{kind}": own for kind, own in drawn.items()}
            downloads[f"chart-{item.name}"] = {f"{_file_name(item)}.svg": drawn["svg"].decode()}
        elif isinstance(item, ResultTable):
            texts = {f"{_file_name(item)}.csv": to_csv(item.frame)}
            if item.for_paper:
                texts[f"{_file_name(item)}.tex"] = to_latex(item)
                files |= {f"tables/{name}": text for name, text in texts.items()}
            downloads[f"table-{item.name}"] = texts
    files["index.html"] = _page(study, sections, downloads)
    _replace_files(study.folder.report, files)
    return study.folder.report / "index.html"


def _file_name(item: Chart | ResultTable) -> str:
    """A metric's settings bring brackets and spaces into a name."""
    return re.sub(r"[^\w.]+", "-", item.name).strip("-")


def _run_files(study: Study) -> Files:
    files: Files = {
        "trials.parquet": study.trials.to_parquet(index=False),
        "trials.csv": to_csv(study.trials),
        "pareto.csv": to_csv(study.front),
    }
    frames = {"curves": study.curves, "confirmation": study.confirmation, "test": study.test}
    for name, frame in frames.items():
        if len(frame):
            files[f"tables/{name}-runs.parquet"] = frame.to_parquet(index=False)
            files[f"tables/{name}-runs.csv"] = to_csv(frame)
    return files


def _space_files(study: Study) -> Files:
    manifest = study.manifest
    ledger = study.ledger
    files: Files = {"space.yaml": study_space(manifest, ledger)}
    split = study.folder.split()
    for number in next_steps.trials_with_files(study):
        run = study.typical_run(number)
        decoding = study.result_of(run).decoding if run.state == "complete" else None
        text = configuration_space(manifest, ledger, study.settings(number), decoding, split)
        files[next_steps.space_file_of(number)] = text
    for ablated in ablations_of(study):
        if ablated.effects:
            simplest = ablated.plan.settings(ledger.baseline.settings, ablated.kept)
            name = f"finalists/trial-{ablated.plan.trial:04d}-simplest.yaml"
            files[name] = configuration_space(manifest, ledger, simplest, None, split)
    return files


def _page(study: Study, sections: Sequence[Section], downloads: dict[str, dict[str, str]]) -> str:
    cards = next_steps.trial_cards(study)
    commands = {} if study.recommended is None else cards[study.recommended]["commands"]
    return render(
        "index.html.jinja",
        name=study.manifest.name,
        finding=finding(study),
        commands=commands,
        notes=study.manifest.notes,
        sections=sections,
        for_page=drawing.for_page,
        cards=cards,
        downloads=downloads,
        plotly=get_plotlyjs(),
        script=asset("page.js"),
    )


def _replace_files(folder: Path, files: Files) -> None:
    """Also removes what only an earlier report wrote, so that no stale figure is left."""
    listing = folder / ".written"
    earlier = set(listing.read_text("utf-8").splitlines()) if listing.exists() else set()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)
    for path in folder.rglob("*"):
        if path.relative_to(folder).as_posix() in earlier - files.keys():
            path.unlink(missing_ok=True)
    write_atomically(listing, "\n".join(files))
