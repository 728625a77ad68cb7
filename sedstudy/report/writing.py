"""Assembles the report folder: the page, and the figures and tables for a paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from sedstudy import __version__
from sedstudy.analysis.effects import effects_of
from sedstudy.analysis.finding import finding
from sedstudy.analysis.naming import show_savings
from sedstudy.analysis.status import pruning_savings
from sedstudy.analysis.study import Study
from sedstudy.files import write_atomically
from sedstudy.report import context_tables, drawing, result_tables, search_charts, trial_charts
from sedstudy.report.chart import Chart
from sedstudy.report.space_files import study_space, trial_space
from sedstudy.report.table import ResultTable, to_csv

MAX_FAILURES_SHOWN = 20
MAX_NAMES_SHOWN = 200


@dataclass(frozen=True)
class Disclosure:
    """A line that opens to show plain text."""

    summary: str
    text: str


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[str | Chart | ResultTable | Disclosure]

    @property
    def shown(self) -> list[str | Chart | ResultTable | Disclosure]:
        return [
            item
            for item in self.items
            if item and not (isinstance(item, ResultTable) and item.frame.empty)
        ]


def write_report(study: Study) -> Path:
    sections = [section for section in _sections(study) if section.shown]
    files: dict[str, bytes | str] = {
        "trials.parquet": study.trials.to_parquet(index=False),
        "trials.csv": to_csv(study.trials),
        "pareto.csv": to_csv(study.front),
        "space.yaml": study_space(study),
    }
    for name, frame in (
        ("curves", study.curves),
        ("confirmation", study.confirmation),
        ("test", study.test),
    ):
        if len(frame):
            files |= {
                f"tables/{name}-runs.parquet": frame.to_parquet(index=False),
                f"tables/{name}-runs.csv": to_csv(frame),
            }
    for item in (item for section in sections for item in section.shown):
        if isinstance(item, Chart) and item.for_paper:
            files |= {
                f"figures/{item.name}.{suffix}": content
                for suffix, content in drawing.for_paper(item).items()
            }
        elif isinstance(item, ResultTable) and item.for_paper:
            files |= {
                f"tables/{item.name}.tex": item.to_latex(),
                f"tables/{item.name}.csv": to_csv(item.frame),
            }
    for number in {
        study.baseline_number,
        *study.front_numbers,
        *(run.trial for run in study.planned_runs),
    }:
        if number < len(study.records):
            files[f"finalists/trial-{number:04d}.yaml"] = trial_space(study, number)
    files["index.html"] = _page(study, sections)
    folder = study.folder.report
    _replace_files(folder, files)
    return folder / "index.html"


def _sections(study: Study) -> list[Section]:
    effects, method = effects_of(study) if study.axes and study.front_numbers else ([], "")
    featured = trial_charts.featured_trial(study)
    plan = study.ledger.confirmation
    stale = study.ledger.confirmation and not study.ledger.confirmation_is_current
    runs = [study.result_of(study.records[number]) for number in study.front_numbers]
    hardware = ", ".join(sorted({f"{run.device} in {run.precision}" for run in runs}))
    return [
        Section(
            "The front", [*search_charts.front_charts(study), result_tables.front_table(study)]
        ),
        Section(
            "Confirmation" if study.ledger.confirmation else "Segment scores",
            [
                f"This confirmed the search as it stood after {plan.search_trials} trials."
                if plan and stale
                else "",
                *result_tables.confirmation_tables(study),
                *search_charts.confirmation_charts(study),
            ],
        ),
        Section("Test split", result_tables.held_out_tables(study)),
        Section(
            "What matters",
            [
                method,
                *search_charts.effect_charts(study, effects),
                *result_tables.axis_tables(study, effects),
            ]
            if method
            else [],
        ),
        Section("Trials", [result_tables.trials_table(study), *search_charts.curve_charts(study)]),
        Section(
            f"Trial {featured} up close",
            []
            if featured is None
            else [
                result_tables.class_table(study, featured),
                *trial_charts.roc_charts(study, featured),
                *trial_charts.timeline_charts(study, featured),
            ],
        ),
        Section(
            "Checks on the scores",
            [result_tables.official_table(study), result_tables.post_processing_table(study)],
        ),
        Section("Annotators", context_tables.annotator_tables(study)),
        Section(
            "Data",
            [
                *context_tables.data_tables(study),
                *(
                    Disclosure(one.text, "\n".join(one.names[:MAX_NAMES_SHOWN]))
                    if one.names
                    else one.text
                    for one in study.data.findings
                ),
            ],
        ),
        Section(
            "Compute",
            [
                show_savings(pruning_savings(study)),
                *search_charts.hypervolume_charts(study),
                context_tables.time_table(study),
            ],
        ),
        Section(
            "Failures",
            [
                *(
                    Disclosure(
                        f"{str(one.name).capitalize()}: {one.failure.text.splitlines()[0]}",
                        one.failure.text[-20_000:],
                    )
                    for one in study.failed_runs[:MAX_FAILURES_SHOWN]
                    if one.failure
                ),
                f"{len(study.failed_runs) - MAX_FAILURES_SHOWN} more are in their trials' folders."
                if len(study.failed_runs) > MAX_FAILURES_SHOWN
                else "",
            ],
        ),
        Section(
            "Repeating this study",
            [
                f"Launch the space file below. The search's seed is {study.search_seed}, and the data's "
                f"fingerprint is {study.manifest.data_fingerprint}.",
                f"The front was trained on {hardware}." if hardware else "",
                Disclosure(
                    "The space file, also saved as space.yaml beside this page", study_space(study)
                ),
                context_tables.launch_table(study),
            ],
        ),
    ]


def _page(study: Study, sections: Sequence[Section]) -> str:
    assets = resources.files("sedstudy.report") / "page"
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda item: type(item).__name__
    environment.filters["for_page"] = drawing.for_page
    return environment.from_string((assets / "index.html.jinja").read_text("utf-8")).render(
        name=study.manifest.name,
        version=__version__,
        finding=finding(study),
        notes=study.manifest.notes,
        sections=sections,
        plotly=get_plotlyjs(),
        script=(assets / "page.js").read_text("utf-8"),
        style=(assets / "page.css").read_text("utf-8"),
    )


def _replace_files(folder: Path, files: dict[str, bytes | str]) -> None:
    """Removes what an earlier report wrote and this one does not, so that no stale figure is left. Other files stay."""
    listing = folder / ".written"
    earlier = set(listing.read_text("utf-8").splitlines()) if listing.exists() else set()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)
    for path in folder.rglob("*"):
        if path.relative_to(folder).as_posix() in earlier - files.keys():
            path.unlink(missing_ok=True)
    write_atomically(listing, "\n".join(files))
