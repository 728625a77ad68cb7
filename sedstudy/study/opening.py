"""Opens an exported model, whatever trained it."""

from pathlib import Path

from sedstudy.errors import InputError
from sedstudy.inference.model import AudioFile, Members, Model
from sedstudy.inference.networks import AudioAtRate, Networks, member_weights
from sedstudy.metrics.events import SECOND
from sedstudy.options import Settings, allow_imports_from
from sedstudy.scoring.scorer import RawScores
from sedstudy.store.model_file import ModelDescription, read_description
from sedstudy.training.base import TrainerClip
from sedstudy.training.catalogue import catalogue_for, plugins_in
from sedstudy.training.hardware import best_device
from sedstudy.training.own_trainer import TRAINER, OwnTrainer, stand_in_clips


def open_model(path: Path, allow_plugins: bool) -> Model:
    """Loads an exported model.

    Plug-ins are looked for among installed packages, beside the model, and in the working folder.

    Raises:
        InputError: If the file is no usable model, or needs plug-ins that are not allowed.
    """
    description = read_description(path)
    try:
        if plugins := plugins_in(description.settings):
            if not allow_plugins:
                raise InputError(
                    f"it needs the plug-in {', '.join(plugins)}, and importing that runs its "
                    "code. If you trust it, add --allow-plugins."
                )
            allow_imports_from(path.absolute().parent)
            allow_imports_from(Path.cwd())
        settings = catalogue_for(description.settings).checked(description.settings)
        members: Members
        if TRAINER.key in settings:
            members = _Trainers(path, description, settings)
        else:
            members = Networks(path, description, settings, best_device())
        return Model(description, settings, members)
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path}: its description is damaged ({cause}).") from error


class _Trainers:
    """The `Members` of a model that a user's trainer made."""

    frame_seconds = 0.0

    def __init__(self, path: Path, description: ModelDescription, settings: Settings) -> None:
        self.classes = description.classes
        clips = stand_in_clips(self.classes, description.sizes)
        self.trainers = []
        for place in description.places:
            self.trainers.append(OwnTrainer(settings, self.classes, clips))
            self.trainers[-1].load_weights(member_weights(path, place))

    def __call__(
        self, audio: AudioAtRate, duration: int, array: str | Path | None
    ) -> list[RawScores]:
        path = audio.path if isinstance(audio, AudioFile) else None
        clip = TrainerClip(
            path.name if path else "samples", path, duration / SECOND, self.classes, audio
        )
        outputs = [trainer.predict([clip]) for trainer in self.trainers]
        self.frame_seconds = self.trainers[0].frame_seconds
        return outputs
