"""The confirmation phase: the finalists and the baseline, again on the same fresh seeds."""

from sedstudy.config.space_file import Confirm
from sedstudy.search.pareto import Objectives, best_points, costs_of
from sedstudy.search.phase import Decision, Moment
from sedstudy.store.ledger import ConfirmationPlan, Ledger
from sedstudy.store.runs import RunName


class Confirmation:
    """Chooses the finalists once the search is over, and trains them on fresh seeds."""

    def __init__(self, confirm: Confirm, objectives: Objectives) -> None:
        self.confirm = confirm
        self.objectives = objectives

    def decide(self, moment: Moment) -> Decision | None:
        """Gives the plan if it is not written down yet, and else its next run."""
        ledger = moment.ledger
        if not ledger.complete_trials:
            return None
        if moment.is_searching:
            # The baseline is always confirmed, so it can use the workers that would wait.
            baseline = ledger.baseline.trial
            seeds = self._seeds(ledger)
            return moment.first_waiting(RunName(baseline, seed, "confirmation") for seed in seeds)
        plan = ConfirmationPlan(
            baseline=ledger.baseline.trial,
            finalists=self._finalists(ledger),
            seeds=self._seeds(ledger),
            search_trials=len(ledger.trials),
            complete_trials=len(ledger.complete_trials),
        )
        return plan if plan != ledger.confirmation else moment.first_waiting(plan.runs)

    def _finalists(self, ledger: Ledger) -> list[int]:
        if self.confirm.top == "all":
            ended = [trial for trial in ledger.trials if trial.state in ("complete", "pruned")]
            return [trial.trial for trial in ended if not trial.is_baseline]
        complete = ledger.complete_trials
        baseline = [place for place, trial in enumerate(complete) if trial.is_baseline]
        wanted = min(self.confirm.top, len(complete) - len(baseline))
        plan = ledger.confirmation
        if plan and ledger.confirmation_is_current and len(plan.finalists) == wanted:
            return plan.finalists
        costs = costs_of([trial.metrics for trial in complete], self.objectives)
        best = best_points(costs, self.objectives, wanted, without=baseline)
        return [complete[place].trial for place in best]

    def _seeds(self, ledger: Ledger) -> list[int]:
        """More seeds extend the list. Fewer drop none that has been seen, nor its failures."""
        first = ledger.baseline.seed + 1
        finalists = ledger.confirmation.finalists if ledger.confirmation else []
        seen = [
            run.seed
            for run in ledger.reruns.values()
            if run.trial in finalists and run.state != "running"
        ]
        last = max([first + self.confirm.seeds - 1, *seen])
        return list(range(first, last + 1))
