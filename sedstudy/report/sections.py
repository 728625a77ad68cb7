"""What the report shows, in order: the answer first, and in each section pictures before tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from sedstudy.analysis import mistakes
from sedstudy.analysis.ablation import ablations_of
from sedstudy.analysis.effects import effects_of
from sedstudy.analysis.naming import show_savings
from sedstudy.analysis.status import pruning_savings
from sedstudy.analysis.study import Study
from sedstudy.errors import count
from sedstudy.report import (
    context_tables,
    result_charts,
    result_tables,
    run_tables,
    search_charts,
    trial_charts,
)
from sedstudy.report.chart import Chart
from sedstudy.report.table import ResultTable
from sedstudy.study.space_files import study_space

MAX_FAILURES_SHOWN = 20
MAX_NAMES_SHOWN = 200
MAX_ERROR_LENGTH = 20_000
MISTAKES_OF_EACH_KIND = 2


@dataclass(frozen=True)
class Disclosure:
    """A line that opens to show plain text."""

    summary: str
    text: str


Item = str | Chart | ResultTable | Disclosure


@dataclass(frozen=True)
class Section:
    """One heading of the page, with what stands under it."""

    title: str
    items: Sequence[Item]
    is_open: bool = False
    """Whether it shows before it is asked for."""

    @property
    def shown(self) -> list[Item]:
        """The items that are not empty."""
        return [
            item
            for item in self.items
            if item and not (isinstance(item, ResultTable) and item.frame.empty)
        ]


def sections_of(study: Study) -> list[Section]:
    """Gathers every section that has something to show."""
    tested = [item for use in study.test_uses for item in result_tables.held_out_tables(study, use)]
    front: list[Item] = [*search_charts.front_charts(study), result_tables.front_table(study)]
    trials: list[Item] = [*search_charts.curve_charts(study), result_tables.trials_table(study)]
    checks = [run_tables.official_table(study), run_tables.post_processing_table(study)]
    sections = [
        _confirmation(study),
        *_what_matters(study),
        Section("Test split", tested, is_open=True),
        Section("The front", front, is_open=True),
        *_up_close(study),
        Section("Trials", trials),
        Section("Checks on the scores", checks if study.has_scores else []),
        Section("Annotators", context_tables.annotator_tables(study)),
        _data(study),
        _compute(study),
        _failures(study),
        _repeating(study),
    ]
    return [section for section in sections if section.shown]


def _confirmation(study: Study) -> Section:
    plan = study.ledger.confirmation
    items: list[Item] = []
    if plan and not study.ledger.confirmation_is_current:
        items.append(f"This confirmed the search as it stood after {plan.search_trials} trials.")
    items += result_charts.difference_charts(study)
    if plan and len(plan.compared) > 1:
        items += result_charts.means_charts(study, search_charts.views(study)[0])
    items += result_tables.confirmation_tables(study)
    return Section("How sure it is" if plan else "Segment scores", items, is_open=True)


def _what_matters(study: Study) -> list[Section]:
    sections = []
    for ablated in ablations_of(study):
        items: list[Item] = [
            *result_charts.ablation_charts(study, ablated),
            result_tables.ablation_table(ablated),
        ]
        title = f"Which change of trial {ablated.plan.trial} did it"
        sections.append(Section(title, items, is_open=True))
    if not (study.axes and study.front_numbers):
        return sections
    effects, method = effects_of(study)
    if not effects:
        associations: list[Item] = [method, *result_tables.association_tables(study)]
        return [*sections, Section("What goes with good scores", associations)]
    charts = result_charts.effect_charts(study, effects)
    matters: list[Item] = [method, *charts, result_tables.effects_table(effects)]
    return [*sections, Section("What matters", matters, is_open=True)]


def _up_close(study: Study) -> list[Section]:
    run = mistakes.featured_run(study)
    if run is None:
        return []
    by_class: list[Item] = [
        *trial_charts.roc_charts(study, run),
        run_tables.class_table(study, run),
    ]
    truth = study.truth
    output = study.folder.run(run.name).validation_output()
    worst = mistakes.worst_classes(study, run)[0]
    found = mistakes.mistakes_of(truth, output, worst)
    kinds = [mistake.kind for mistake in found]
    tally = ", ".join(f"{kind} ({kinds.count(kind):,})" for kind in sorted(set(kinds)))
    items: list[Item] = [
        f"{str(run.name).capitalize()} makes {count(len(found), 'mistake')} on this "
        f"class: {tally}. "
        "The surest come first. 'sedstudy report --listen' adds spectrograms and audio."
    ]
    for mistake in mistakes.worst_of_each_kind(found, MISTAKES_OF_EACH_KIND):
        items.append(trial_charts.mistake_chart(truth, output, mistake))
    return [
        Section(f"Trial {run.trial} by class", by_class),
        Section(f"Why its worst class, {truth.classes[worst]}, fails", items if found else []),
    ]


def _data(study: Study) -> Section:
    items: list[Item] = [*context_tables.data_tables(study)]
    for finding in study.data.findings:
        names = "\n".join(finding.names[:MAX_NAMES_SHOWN])
        items.append(Disclosure(finding.text, names) if names else finding.text)
    return Section("Data", items)


def _compute(study: Study) -> Section:
    savings = show_savings(pruning_savings(study))
    charts = search_charts.hypervolume_charts(study)
    return Section("Compute", [savings, *charts, context_tables.time_table(study)])


def _failures(study: Study) -> Section:
    items: list[Item] = []
    for run in study.failed_runs[:MAX_FAILURES_SHOWN]:
        assert run.failure is not None
        text = run.failure.text
        summary = f"{str(run.name).capitalize()}: {text.splitlines()[0]}"
        items.append(Disclosure(summary, text[-MAX_ERROR_LENGTH:]))
    if (more := len(study.failed_runs) - MAX_FAILURES_SHOWN) > 0:
        items.append(f"{more} more are in their runs' folders.")
    return Section("Failures", items, is_open=True)


def _repeating(study: Study) -> Section:
    items: list[Item] = [
        f"Launch the space file below. The search's seed is {study.search_seed}, "
        f"and the data's fingerprint is {study.manifest.data_fingerprint}."
    ]
    results = [study.result_of(study.records[number]) for number in study.front_numbers]
    if hardware := sorted({f"{result.device} in {result.precision}" for result in results}):
        items.append(f"The front was trained on {', '.join(hardware)}.")
    summary = "The space file, also saved as space.yaml beside this page"
    items.append(Disclosure(summary, study_space(study.manifest, study.ledger)))
    return Section("Repeating this study", [*items, context_tables.launch_table(study)])
