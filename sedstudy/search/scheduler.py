"""The scheduler: from the plan and the records so far, what comes next.

It reads no file and no clock, and changes no record. So made-up results drive it in tests and
benchmarks exactly as real ones do in a launch.
"""

from sedstudy.config.space import Space
from sedstudy.config.space_file import Ablate, StudySpec
from sedstudy.search.ablating import Ablation
from sedstudy.search.confirming import Confirmation
from sedstudy.search.finalists import Selector
from sedstudy.search.phase import Decision, Moment, Phase
from sedstudy.search.racing import SequentialConfirmation
from sedstudy.search.searching import Search


class Scheduler:
    """Asks each phase in turn for the next thing to do."""

    def __init__(self, space: Space, spec: StudySpec, data: str, folds: int = 1) -> None:
        """`data` is the fingerprint that every run is to carry, and `folds` the data's number."""
        self.spec = spec
        self.search = Search(space, spec, data)
        self.phases: list[Phase] = [self.search]
        confirm = spec.confirm
        selector = Selector(spec.objectives, space if spec.sampler.type == "bayes" else None)
        if confirm and confirm.is_sequential:
            sequential = SequentialConfirmation(confirm, selector, folds)
            self.search.reserved_runs = sequential.fewest_runs
            self.search.reserved_seeds = sequential.looks[0]
            self.phases.append(sequential)
        elif confirm:
            own_seeds = confirm.seeds == "auto" and not confirm.trials and len(space.axes) > 1
            self.phases.append(Confirmation(confirm, selector, folds, own_seeds))
        if spec.ablate:
            self.phases.append(Ablation(spec.ablate, spec.objectives, space.axes))

    def only_ablate(self, ablate: Ablate) -> None:
        """Replaces all phases with this one ablation, which no time limit bounds."""
        budget = self.spec.budget.model_copy(update={"within": None})
        self.spec = self.spec.model_copy(update={"budget": budget})
        self.phases = [Ablation(ablate, self.spec.objectives, self.search.space.axes)]

    def decide(self, moment: Moment) -> Decision | None:
        """Says what to do next, or None if nothing can start before a running run ends."""
        for phase in self.phases:
            decision = phase.decide(moment)
            if decision is not None:
                return decision
        return None
