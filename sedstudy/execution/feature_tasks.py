"""Has a cluster's nodes compute the features and embeddings that the cache lacks."""

import os
from collections.abc import Sequence
from pathlib import Path

import ray

from sedstudy.data.dataset import Clip
from sedstudy.features.cache import Recipe, Shards, build_shard
from sedstudy.files import file_digest
from sedstudy.progress import Progress

SECONDS_BETWEEN_LOOKS = 1


def build_on_nodes(
    shards: Shards, recipe: Recipe, tasks: int, cpus: float, gpus: float, progress: Progress
) -> None:
    """Divides shards among Ray tasks. What a task cannot build is left to the caller.

    Args:
        shards: What to build.
        recipe: How. Each task loads an encoder for itself.
        tasks: How many tasks can run at once.
        cpus: For each task, as are `gpus`.
        gpus: 0 keeps a task off the cards.
        progress: Told how far the work has come, and why any is left over.
    """
    # Each task has a process of its own, so that its memory is free again for the trials.
    task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_calls=1)(_build)
    shared = ray.put(recipe)
    listed = list(shards.items())
    started = [
        task.remote(listed[first::tasks], shared, gpus > 0)
        for first in range(min(tasks, len(listed)))
    ]
    waiting = set(shards)
    clip_count = sum(map(len, shards.values()))
    with progress.task(f"{recipe.label} on Ray", clip_count) as advance:
        running = started
        while running:
            _, running = ray.wait(running, timeout=SECONDS_BETWEEN_LOOKS)
            built = set(filter(Path.exists, waiting))
            advance(sum(len(shards[path]) for path in built))
            waiting -= built
    try:
        ray.get(started)
    except ray.exceptions.RayError as error:
        reason = str(error).strip().splitlines()[-1]
        progress.note(f"A node could not do its part ({reason}), so the launch does that itself.")


def _build(shards: Sequence[tuple[Path, Sequence[Clip]]], recipe: Recipe, has_card: bool) -> None:
    if not has_card:
        # Ray leaves every card visible to a task that asked for none.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    for path, clips in shards:
        # A node may have another file at the same path, whose features must not pass for these.
        for clip in clips:
            if file_digest(clip.path) != clip.digest:
                raise OSError(f"its {clip.path} differs from the launch's")
        build_shard(path, clips, recipe, lambda _: None)
