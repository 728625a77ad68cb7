"""All of a trial's options, and the rules for which of them cannot act."""

from sedstudy.config.catalogue import Catalogue
from sedstudy.config.space import Idle
from sedstudy.data.dataset import Dataset
from sedstudy.features.embeddings import ARRAYS, NONE, EmbeddingOptions
from sedstudy.features.mel import MelOptions
from sedstudy.inference.postprocessing import POST
from sedstudy.models.attention import ATTENTION
from sedstudy.models.augmentations import AUGMENTATIONS, CUSTOM_AUGMENTATION
from sedstudy.models.crnn import NETWORK
from sedstudy.models.crowd import CROWD
from sedstudy.models.losses import STRONG_LOSS, WEAK_LOSS
from sedstudy.models.pooling import POOLING
from sedstudy.options import Settings, is_plugin
from sedstudy.training import options

CATALOGUE = Catalogue(
    {
        "features": MelOptions,
        "embeddings": EmbeddingOptions,
        "train": options.TrainOptions,
        "optimizer": options.OptimizerOptions,
        "loss.strong": options.StrongOptions,
        "loss.weak": options.WeakOptions,
        "loss.consistency": options.ConsistencyOptions,
        "eval": options.EvalOptions,
        **{prefix: part.Options for prefix, part in AUGMENTATIONS.items()},
    },
    [NETWORK, ATTENTION, POOLING, STRONG_LOSS, WEAK_LOSS, CROWD, CUSTOM_AUGMENTATION, POST],
)


def supervised_branches(settings: Settings, dataset: Dataset) -> tuple[bool, bool]:
    """Whether the strong and the weak loss have both labels and weight."""
    framed = bool(dataset.parts["strong"] or dataset.parts["crowd"])
    tagged = bool(dataset.parts["weak"]) or (framed and settings["loss.weak.from_strong"])
    return framed and settings["loss.strong.weight"] > 0, tagged and settings[
        "loss.weak.weight"
    ] > 0


def find_idle(settings: Settings, dataset: Dataset) -> dict[str, Idle]:
    idle: dict[str, Idle] = {}

    def rule(holds: object, reason: str, *names: str, but: str = "") -> None:
        prefixes = tuple(name for name in names if name.endswith("."))
        for name in settings if holds else ():
            if (name in names or name.startswith(prefixes)) and name != but:
                idle.setdefault(name, Idle(reason))

    parts = dataset.parts
    framed = parts["strong"] or parts["crowd"]
    strong, weak = supervised_branches(settings, dataset)
    teaches = settings["loss.consistency.weight"] > 0
    post_reads_tags = settings.get("post.tags") or is_plugin(settings["post.type"])

    rule(not parts["crowd"], "the data has no annotators", "crowd.", "train.crowd_unit")
    rule(
        not framed,
        "the data has no strong or crowd clips",
        "loss.strong.",
        "train.batch_strong",
        "loss.weak.from_strong",
    )
    rule(not parts["weak"], "the data has no weak clips", "train.batch_weak")
    rule(not parts["unlabeled"], "the data has no unlabeled clips", "train.batch_unlabeled")
    no_tags = not parts["weak"] and not settings["loss.weak.from_strong"]
    rule(
        no_tags,
        "the data has no weak clips, and loss.weak.from_strong is off",
        "loss.weak.",
        but="loss.weak.from_strong",
    )
    rule(not strong, "the strong loss has no weight", "loss.strong.", but="loss.strong.weight")
    # A vote changes the tags that the weak loss takes from crowd clips. A layer does not.
    vote_acts = weak and settings["loss.weak.from_strong"]
    rule(
        not strong, "the strong loss has no weight", "crowd.", but="crowd.type" if vote_acts else ""
    )
    if (
        not strong
        and settings["crowd.type"] != "none"
        and not CROWD.load(settings["crowd.type"]).merge
    ):
        idle.setdefault("crowd.type", Idle("the strong loss has no weight", same_as="none"))
    rule(
        settings["loss.weak.weight"] == 0,
        "the weak loss has no weight",
        "loss.weak.",
        but="loss.weak.weight",
    )
    unpooled = not (weak or teaches or post_reads_tags)
    rule(
        unpooled,
        "there is neither a weak nor a consistency loss",
        "pooling.",
        "attention.",
        "model.attention",
    )
    # Unless the epoch's length is given, that batch size still helps to set it.
    rule(
        not teaches and settings["train.steps_per_epoch"],
        "there is no consistency loss",
        "train.batch_unlabeled",
    )
    rule(
        not teaches and settings["eval.model"] != "teacher",
        "there is no teacher",
        "train.teacher_decay",
    )
    rule(settings["optimizer.weight_decay"] == 0, "there is no weight decay", "optimizer.algorithm")
    rule(settings["optimizer.warmup"] == 1, "the warm-up never ends", "optimizer.decay")
    rule(
        settings["embeddings.source"] == NONE,
        "there are no embeddings",
        "embeddings.",
        but="embeddings.source",
    )
    rule(settings["embeddings.source"] == ARRAYS, "there is no encoder", "embeddings.layer")
    for prefix in AUGMENTATIONS:
        rule(
            settings[f"{prefix}.probability"] == 0,
            f"{prefix}.probability is 0",
            f"{prefix}.",
            but=f"{prefix}.probability",
        )
    if settings["model.type"] == "crnn":
        rule(len(settings["model.filters"]) == 1, "the only block is always plain", "model.block")
        plain = settings["model.block"] == "plain" or "model.block" in idle
        rule(plain, "no block is frequency-dynamic", "model.basis_kernels", "model.temperature")
        rule(settings["model.rnn_layers"] == 0, "there is no GRU", "model.rnn_size")
    if len(dataset.classes) == 1 and settings["model.attention"] == "class":
        idle.setdefault(
            "model.attention", Idle("a softmax over one class does nothing", same_as="none")
        )
    if len(dataset.annotators) == 1 and (
        settings["crowd.type"] in ("majority", "soft") or settings.get("crowd.centre")
    ):
        idle.setdefault("crowd.type", Idle("there is only one annotator", same_as="none"))
    return idle
