"""Finding audio files, and matching them to the names that labels give."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sedstudy.data.tables import tidy

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".w64", ".rf64", ".bwf", ".flac", ".aif", ".aiff", ".aifc", ".au", ".caf"),
    *(".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma", ".wv", ".amr", ".webm", ".mka"),
)
_PLAINLY_NO_AUDIO = (".txt", ".tsv", ".csv", ".ann", ".json", ".yaml", ".md", ".npy", ".textgrid")


def without_audio_suffix(name: str) -> str:
    """Takes a known audio suffix off a name, and leaves any other dot alone."""
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in AUDIO_SUFFIXES else name


def files_under(folder: Path, suffixes: Sequence[str] = AUDIO_SUFFIXES) -> dict[str, Path]:
    """Finds the files with one of some suffixes, by their names relative to the folder."""
    endings = tuple(suffixes)
    return dict(sorted(entry for entry in _walk(folder) if entry[0].lower().endswith(endings)))


def other_files_under(folder: Path) -> list[str]:
    """Names the files that are not taken for audio, although they might hold some."""
    known = AUDIO_SUFFIXES + _PLAINLY_NO_AUDIO
    return sorted(name for name, _ in _walk(folder) if not name.lower().endswith(known))


def _walk(folder: Path) -> Iterator[tuple[str, Path]]:
    """Follows links, though not in circles, and passes over hidden files such as `._a.wav`."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        visible = [name for name in folders if not name.startswith(".")]
        folders[:] = sorted(
            name for name in visible if os.path.realpath(f"{parent}/{name}") not in seen
        )
        base = Path(parent)
        prefix = "".join(f"{part}/" for part in base.relative_to(folder).parts)
        for name in files:
            if not name.startswith("."):
                yield tidy(prefix + name), base / name


class AudioFolder:
    """A folder of recordings, in which listed names are looked up."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = files_under(folder)
        self._by_ending: dict[str, list[str]] = {}
        for name in self.files:
            parts = without_audio_suffix(name).split("/")
            endings = {"/".join(parts[start:]) for start in range(len(parts))}
            for ending in (*endings, "/" + "/".join(parts)):
                self._by_ending.setdefault(ending, []).append(name)

    def candidates(self, name: str) -> list[str]:
        """Looks for a name as it stands, else with another suffix, else in a subfolder."""
        if name in self.files:
            return [name]
        stem = without_audio_suffix(name)
        # The name may start above the folder, as `audio/street/a.wav` does for the folder `audio`.
        below = f"/{stem}".partition(f"/{tidy(self.folder.name)}/")[2]
        for ending in (f"/{stem}", stem, f"/{below}"):
            if ending in self._by_ending:
                return self._by_ending[ending]
        return []

    def has(self, name: str) -> bool:
        """Whether any recording goes by that name."""
        return bool(self.candidates(name))
