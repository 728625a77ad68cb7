"""Makes one clip of a recording that a role lists more than once, as with a table per annotator."""

import dataclasses
from collections.abc import Sequence

from sedstudy.data.dataset import NOBODY, TRAINING_ROLES, Clip
from sedstudy.errors import InputError


def join_listings(clips: Sequence[Clip], role: str, origin: str) -> list[Clip]:
    """Joins the listings of each recording, which is known by its bytes and its file's name.

    One that is listed twice alike for training stays twice, and so is drawn twice.

    Raises:
        InputError: If two listings contradict each other.
    """
    joined: list[Clip] = []
    places: dict[tuple[str, str], list[int]] = {}
    for clip in clips:
        own = places.setdefault((clip.recording, clip.path.name), [])
        if not own or (role in TRAINING_ROLES and joined[own[0]].fingerprint == clip.fingerprint):
            own.append(len(joined))
            joined.append(clip)
            continue
        whole = _join(joined[own[0]], clip, role, origin)
        for place in own:
            joined[place] = whole
    return joined


def _join(first: Clip, second: Clip, role: str, origin: str) -> Clip:
    annotations = dict(sorted((first.annotations | second.annotations).items()))
    shared = first.annotations.keys() & second.annotations.keys()
    contradict = any(first.annotations[name] != second.annotations[name] for name in shared)
    if contradict or role in ("strong", "weak") or (NOBODY in annotations and len(annotations) > 1):
        raise InputError(
            f"{origin}: {second.path} is listed twice under '{role}', with different labels. Put "
            "its labels in one table. Several annotators need their names, and for training go "
            "under 'crowd'."
        )
    if set(first.unknown) != set(second.unknown):
        raise InputError(
            f"{origin}: the sources that list {second.path} under '{role}' differ in their "
            "'classes' or their UNK stretches. What is unknown must be so for all annotators."
        )
    return dataclasses.replace(
        first,
        annotations=annotations,
        tags=first.tags | second.tags,
        group=first.group or second.group,
        soft=dict(sorted((first.soft | second.soft).items())),
    )
