"""The options of the training recipe. Their defaults are the DCASE 2022 Task 4 baseline."""

from dataclasses import dataclass
from typing import Literal

from sedstudy.options import IdleFields, Situation, option


@dataclass
class RunOptions:
    """The options under `train.` that every trainer has."""

    epochs: int = option(200, "Epochs of each trial.", ge=1, le=100_000)
    seed: int = option(
        0, "Shared by all search trials. Confirmation uses the seeds after it.", ge=0, lt=2**31
    )


@dataclass
class TrainOptions(RunOptions):
    """The built-in trainer's options under `train.`."""

    steps_per_epoch: int | None = option(
        None, "By default an epoch ends when the first source runs out.", ge=1
    )
    repeat_small_sources: bool = option(
        True, "A source that lasts under 128 steps is repeated while a larger one lasts."
    )
    clip_seconds: float = option(
        10.0, "What the network sees at once. Longer recordings are windowed.", ge=0.1, le=600
    )
    batch_strong: int = option(12, "Strong and crowd clips in a batch.", ge=1, le=4096)
    batch_weak: int = option(12, "Weak clips in a batch.", ge=1, le=4096)
    batch_unlabeled: int = option(24, "Unlabeled clips in a batch.", ge=1, le=4096)
    crowd_unit: Literal["clip", "annotation"] = option(
        "clip", "What a batch draws: a crowd clip with all its annotations, or with one of them."
    )
    event_share: float = option(
        0.75,
        "Windows are put on events until this share holds one, and on rare classes. "
        "0 draws evenly.",
        ge=0,
        lt=1,
    )
    weak_unit: Literal["clip", "window"] = option(
        "clip", "What the tags of a long weak clip are compared with: all of it, or each window."
    )
    start_at_prior: bool = option(
        False, "Starts the classifier's bias at the share of frames in which each class is active."
    )
    teacher_decay: float = option(0.999, "The factor of the teacher's moving average.", ge=0, lt=1)
    precision: Literal["auto", "fp32", "bf16"] = option(
        "auto", "Of the convolutions in training. `auto` is bf16 where the hardware has it."
    )
    compile: bool = option(
        False, "Compiles the step with `torch.compile`, which needs a C++ compiler. It is for GPUs."
    )

    def idle(self, situation: Situation) -> IdleFields:
        """Yields the options that cannot act, each with the reason."""
        if not situation.annotators:
            yield "crowd_unit", "the data has no annotators"
        if not situation.has_frame_labels:
            yield "batch_strong", "the data has no strong or crowd clips"
            yield "event_share", "the data has no strong or crowd clips"
        if not situation.has_weak_clips:
            yield "batch_weak", "the data has no weak clips"
            yield "weak_unit", "the data has no weak clips"
        if self.steps_per_epoch:
            yield "repeat_small_sources", "train.steps_per_epoch is given"
        if not situation.has_unlabeled_clips:
            yield "batch_unlabeled", "the data has no unlabeled clips"
        # Unless the epoch's length is given, that batch size still helps to set it.
        if not situation.teacher_acts and self.steps_per_epoch:
            yield "batch_unlabeled", "there is no consistency loss"
        if not situation.teacher_acts and situation.settings["eval.model"] != "teacher":
            yield "teacher_decay", "there is no teacher"


@dataclass
class OptimizerOptions:
    """The options under `optimizer.`."""

    algorithm: Literal["adam", "adamw"] = option("adam", "AdamW decouples the weight decay.")
    muon: bool = option(False, "Trains the network's weight matrices with Muon.")
    muon_lr_scale: float = option(2.0, "Muon's learning rate over `optimizer.lr`.", gt=0)
    lr: float = option(1e-3, "The peak learning rate.", gt=0)
    weight_decay: float = option(0.0, "Crowd layers are exempt.", ge=0)
    warmup: float = option(
        0.25, "The share of steps over which the rate and the consistency loss ramp up.", ge=0, le=1
    )
    decay: Literal["none", "cosine"] = option("none", "What the rate does after the warm-up.")

    def idle(self, situation: Situation) -> IdleFields:
        """Yields the options that cannot act, each with the reason."""
        if self.weight_decay == 0:
            yield "algorithm", "there is no weight decay"
        if not self.muon:
            yield "muon_lr_scale", "optimizer.muon is off"
        if self.warmup == 1:
            yield "decay", "the warm-up never ends"


@dataclass
class StrongOptions:
    """The options under `loss.strong.` that every type of loss has."""

    weight: float = option(1.0, "The weight of the strong branch.", ge=0)

    def idle(self, situation: Situation) -> IdleFields:
        """Yields the options that cannot act, each with the reason."""
        if not situation.has_frame_labels:
            yield "weight", "the data has no strong or crowd clips"


@dataclass
class WeakOptions:
    """The options under `loss.weak.` that every type of loss has."""

    weight: float = option(1.0, "The weight of the weak branch.", ge=0)
    from_strong: bool = option(False, "Gives strong and crowd clips a weak loss too.")

    def idle(self, situation: Situation) -> IdleFields:
        """Yields the options that cannot act, each with the reason."""
        if not situation.has_frame_labels:
            yield "from_strong", "the data has no strong or crowd clips"
        if not situation.has_tags:
            yield "weight", "the data has no weak clips, and loss.weak.from_strong is off"
        if self.weight == 0:
            yield "from_strong", "the weak loss has no weight"


@dataclass
class ConsistencyOptions:
    """The options under `loss.consistency.`."""

    weight: float = option(2.0, "The weight of the mean teacher's branch after the warm-up.", ge=0)


@dataclass
class ScoringOptions:
    """The options under `eval.` that every trainer has."""

    segment: float = option(1.0, "Seconds per segment, for the segment metrics.", ge=0.01, le=3600)
    thresholds: float | Literal["tuned"] = option(
        0.5,
        "One number, or `tuned` per class on validation, which is the default where an F1 or "
        "error rate is an objective or `post.type` is not `median`.",
    )
    psds_classes: list[str] = option([], "The classes that PSDS is taken over. By default all.")
    ranking_classes: list[str] = option([], "The same for `map`, `auc` and `mpauc`.")
    cross_validate_thresholds: bool = option(
        True, "Scores each fifth of the recordings with the thresholds tuned on the others."
    )
    annotators: Literal["majority", "each"] = option(
        "majority",
        "Where validation or test clips have several annotators: "
        "the truth is their vote, or each in turn.",
    )
    every: int = option(
        0,
        "Also scores every so many epochs, for finer learning curves. "
        "0 scores at rungs and the end.",
        ge=0,
    )

    def __post_init__(self) -> None:
        if self.thresholds != "tuned" and not 0 < float(self.thresholds) < 1:
            raise ValueError(
                f"eval.thresholds is {self.thresholds}. It should be between 0 and 1, or 'tuned'."
            )


@dataclass
class EvalOptions(ScoringOptions):
    """The built-in trainer's options under `eval.`."""

    model: Literal["auto", "student", "teacher", "average"] = option(
        "auto",
        "The weights that are scored and exported. "
        "`auto` is `average` where the rate does not decay, and `student` where it does.",
    )


@dataclass
class CommandOptions:
    """The options under `trainer.` for `trainer.type: command`, beside the script's own."""

    command: list[str] = option([], "The script's arguments, with placeholders in braces.")
    timeout: float = option(21_600.0, "The most seconds that one epoch may take.", gt=0)
