"""The names of the files in a study folder. None is absolute, so the folder can be moved."""

from pathlib import Path

from sedstudy.store.runs import RunName

MANIFEST = "study.json"
SINGLE_RUN = "run.json"
JOURNAL = "optuna.journal"
LAUNCHES = "launches.json"
LOCK = ".lock"
LEASE = ".lease"

DATA = "data"
CLIPS = f"{DATA}/clips.json"
SPLIT = f"{DATA}/split.json"
SUMMARY = f"{DATA}/summary.json"
GROUPING = f"{DATA}/grouping.json"
ANNOTATORS = f"{DATA}/annotators.json"
VALIDATION = f"{DATA}/validation.json"
DATA_FILES = (CLIPS, SPLIT, SUMMARY, ANNOTATORS, VALIDATION)

TRIALS = "trials"
CONFIRM = "confirm"
CONFIRMATION_PLAN = f"{CONFIRM}/plan.json"

ABLATE = "ablate"
ABLATION_PLANS = f"{ABLATE}/plans.json"

TEST = "test"
SHORTLIST = "shortlist.json"
TEST_RESULTS = "results.json"
TEST_ENSEMBLES = "ensembles.json"

REPORT = "report"
TENSORBOARD = "tensorboard"


def trial_path(number: int) -> Path:
    """The folder of a search trial."""
    return Path(TRIALS, f"{number:04d}")


def run_path(name: RunName) -> Path:
    """The folder of any run."""
    if name.purpose == "search":
        return trial_path(name.trial)
    folder = ABLATE if name.purpose == "ablation" else CONFIRM
    return Path(folder, f"{name.trial:04d}-seed{name.seed}")


def use_path(number: int) -> Path:
    """The folder of one use of the test split."""
    return Path(TEST, f"use-{number:03d}")
