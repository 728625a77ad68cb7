"""The sequential confirmation: race the finalists, then give seeds only to open comparisons."""

from collections.abc import Sequence
from dataclasses import replace

from sedstudy.config.space_file import Confirm
from sedstudy.search.confirming import early_baseline_run, looks_taken
from sedstudy.search.finalists import Selector
from sedstudy.search.judging import Comparison, judge_on_validation, winners
from sedstudy.search.phase import Decision, Moment
from sedstudy.stats import levels
from sedstudy.stats.intervals import CANNOT_TELL
from sedstudy.store.ledger import ConfirmationPlan, Ledger

DEFAULT_RUNS = 40
SEEDS_BEFORE_GIVING_UP = 6


class SequentialConfirmation:
    """Writes a plan for one look at a time, and the next when that look's runs have ended."""

    def __init__(self, confirm: Confirm, selector: Selector, folds: int) -> None:
        self.confirm = confirm
        self.selector = selector
        self.objectives = selector.objectives
        self.folds = folds
        self.looks = levels.looks(folds)
        self.budget = confirm.runs or DEFAULT_RUNS

    @property
    def fewest_runs(self) -> int:
        """Those of a whole race and the first look."""
        assert self.confirm.top != "all"
        return self.confirm.top + 2 * self.looks[0]

    def decide(self, moment: Moment) -> Decision | None:
        """Gives the next plan if it is due, and else the present plan's next run."""
        ledger = moment.ledger
        if not ledger.complete_trials:
            return None
        if moment.is_searching:
            return early_baseline_run(moment, self.looks[0])
        finalists = self.selector.finalists(ledger, self.confirm)
        plan = ledger.confirmation
        is_current = plan and ledger.confirmation_is_current and plan.finalists == finalists
        if plan is None or not is_current or plan.method != "sequential":
            return self._race(moment, finalists)
        if not plan.concluded and not plan.seed_counts:
            waiting = moment.first_waiting(plan.runs)
            if waiting or any(name.purpose == "race" for name in moment.busy):
                return waiting
            # A finalist whose run failed drops out of the race.
            return self._first_look(moment, plan)
        following = plan
        if ledger.are_settled(plan.evidence_runs):
            following = self._next_look(moment, plan)
        elif not (moment.runs_left or moment.busy):
            following = self._last_whole_look(ledger, plan)
        return following if following != plan else moment.first_waiting(plan.evidence_runs)

    def _race(self, moment: Moment, finalists: list[int]) -> ConfirmationPlan:
        ledger = moment.ledger
        room = min(self.budget, moment.runs_left) - 2 * self.looks[0]
        racers = finalists[: max(room, 0)]
        stored = ledger.confirmation
        goes_on = stored if stored and stored.method == "sequential" else None
        earlier_winners = {}
        if goes_on:
            won = winners(judge_on_validation(ledger, self.objectives, moment.scores_of))
            seeds = {trial: goes_on.seed_counts[trial] for trial in won}
            earlier_winners = goes_on.earlier_winners | seeds
        return ConfirmationPlan(
            baseline=ledger.baseline.trial,
            finalists=finalists,
            seeds=self._seeds(ledger, self.looks[0]),
            search_trials=len(ledger.trials),
            complete_trials=len(ledger.complete_trials),
            method="sequential",
            folds=self.folds,
            earlier_looks=goes_on.earlier_looks if goes_on else looks_taken(ledger),
            racers=racers if len(racers) > 1 else [],
            all_leaders=goes_on.all_leaders if goes_on else [],
            earlier_winners=earlier_winners,
            concluded=not finalists,
        )

    def _first_look(self, moment: Moment, plan: ConfirmationPlan) -> ConfirmationPlan:
        ledger = moment.ledger
        race = ledger.complete(plan.race_runs)
        candidates = [run.trial for run in race] or plan.finalists
        timely = [trial for trial in candidates if self._has_time_for(moment, plan, [trial])]
        timely = timely or [min(candidates, key=lambda trial: ledger.trials[trial].seconds)]
        race = [run for run in race if run.trial in timely]
        leaders = self.selector.leaders(ledger, race) if race else timely[:1]
        affordable = (self.budget - len(plan.racers)) // self.looks[0] - 1
        if len(leaders) > affordable or not self._has_time_for(moment, plan, leaders):
            leaders = leaders[:1]
        counts = {leader: self._look_reached(ledger, leader) for leader in leaders}
        counts = plan.earlier_winners | counts
        every = list(dict.fromkeys([*plan.all_leaders, *leaders]))
        return self._with_counts(ledger, replace(plan, all_leaders=every), counts)

    def _has_time_for(self, moment: Moment, plan: ConfirmationPlan, leaders: list[int]) -> bool:
        """Whether the first look at these leaders would end in time."""
        ledger = moment.ledger
        look = self._with_counts(ledger, plan, dict.fromkeys(leaders, self.looks[0]))
        waiting = [name for name in look.evidence_runs if not ledger.are_settled([name])]
        return moment.fits(ledger.trials[name.trial] for name in waiting)

    def _look_reached(self, ledger: Ledger, trial: int) -> int:
        """A trial that has led before goes on from where it was. No result of it is dropped."""
        runs = [name for name in ledger.reruns if name[::2] == (trial, "confirmation")]
        return next((look for look in self.looks if look >= len(runs)), self.looks[-1])

    def _next_look(self, moment: Moment, plan: ConfirmationPlan) -> ConfirmationPlan:
        ledger = moment.ledger
        comparisons = judge_on_validation(ledger, self.objectives, moment.scores_of)
        following = plan
        for leader, seeds in plan.seed_counts.items():
            own = [one for one in comparisons if one.trial == leader]
            later = [look for look in self.looks if look > seeds]
            if later and self._is_open(own, seeds):
                longer = self._with_counts(ledger, plan, following.seed_counts | {leader: later[0]})
                new_runs = sum(not ledger.are_settled([name]) for name in longer.evidence_runs)
                # An earlier winner's runs were paid for by an earlier confirmation.
                paid = sum(
                    plan.earlier_winners.get(trial, 0)
                    for trial in plan.compared
                    if trial not in plan.finalists
                )
                if len(longer.runs) - paid <= self.budget and new_runs <= moment.runs_left:
                    following = longer
        return replace(plan, concluded=True) if following is plan else following

    def _last_whole_look(self, ledger: Ledger, plan: ConfirmationPlan) -> ConfirmationPlan:
        """With the time up in the middle of a look, the one before it stands."""
        counts = {}
        for leader, seeds in plan.seed_counts.items():
            for look in (look for look in self.looks if look <= seeds):
                if ledger.are_settled(
                    self._with_counts(ledger, plan, {leader: look}).evidence_runs
                ):
                    counts[leader] = look
        if len(counts) < len(plan.seed_counts):
            return plan
        return replace(self._with_counts(ledger, plan, counts), concluded=True)

    def _is_open(self, comparisons: Sequence[Comparison], seeds: int) -> bool:
        """Whether more seeds could still show a gain on an objective that has no verdict."""
        for one in comparisons:
            interval = one.interval
            if interval is None or interval.verdict != CANNOT_TELL:
                continue
            maximised = self.objectives[one.objective] == "maximize"
            gain = interval.difference if maximised else -interval.difference
            seeds_margin = ((interval.seeds_high or 0) - (interval.seeds_low or 0)) / 2
            # The recordings' part of the interval stays, however many seeds there are.
            could_show = gain + seeds_margin / 2 > interval.recordings_margin
            if could_show and (gain > 0 or seeds < SEEDS_BEFORE_GIVING_UP):
                return True
        return False

    def _with_counts(
        self, ledger: Ledger, plan: ConfirmationPlan, counts: dict[int, int]
    ) -> ConfirmationPlan:
        seeds = self._seeds(ledger, max(counts.values()))
        return replace(plan, seed_counts=counts, seeds=seeds, concluded=False)

    def _seeds(self, ledger: Ledger, count: int) -> list[int]:
        first = ledger.baseline.seed + 1
        return list(range(first, first + count))
