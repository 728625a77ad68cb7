"""The scheduler: from the plan and the records so far, what comes next.

It reads no file and no clock, and changes no record. So made-up results drive it in tests and
benchmarks exactly as real ones do in a launch.
"""

from sedstudy.config.space import Space
from sedstudy.config.space_file import StudySpec
from sedstudy.search.confirming import Confirmation
from sedstudy.search.phase import Decision, Moment, Phase
from sedstudy.search.searching import Search


class Scheduler:
    """Asks each phase in turn for the next thing to do."""

    def __init__(self, space: Space, spec: StudySpec, data: str) -> None:
        """`data` is the fingerprint that every run is to carry."""
        self.spec = spec
        self.search = Search(space, spec, data)
        self.phases: list[Phase] = [self.search]
        if spec.confirm:
            self.phases.append(Confirmation(spec.confirm, spec.objectives))

    def decide(self, moment: Moment) -> Decision | None:
        """Says what to do next, or None if nothing can start before a running run ends."""
        for phase in self.phases:
            decision = phase.decide(moment)
            if decision is not None:
                return decision
        return None
