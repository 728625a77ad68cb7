"""`export`: one run's weights, with all that is needed to use them, as one file."""

from pathlib import Path

from sedstudy import __version__
from sedstudy.api.reading import load_study
from sedstudy.errors import InputError, some_of
from sedstudy.files import read_json, write_atomically
from sedstudy.inference.model import INFERENCE_OPTIONS, model_bytes
from sedstudy.store.run_folder import SINGLE_RUN, WEIGHTS, RunFolder


def export(folder: str | Path, trial: int | None, out: str | Path, seed: int | None = None) -> Path:
    """A search trial's weights, or with `seed` a confirmation run's. A folder from `train` needs no `trial`."""
    folder, out = Path(folder).expanduser(), Path(out).expanduser()
    if (folder / SINGLE_RUN).is_file():
        if seed is not None:
            raise InputError(
                f"{folder} holds one run from 'train', so --seed has nothing to choose from."
            )
        run, classes = RunFolder(folder), read_json(folder / SINGLE_RUN)["classes"]
    else:
        study = load_study(folder)
        classes = study.manifest["classes"]
        if trial is None or not 0 <= trial < len(study.records):
            raise InputError(
                "--trial should be one of the study's trials. On the front: "
                f"{some_of(list(map(str, study.front_numbers)), 20) or 'none'}."
            )
        seed = None if seed == study.search_seed else seed
        run = study.folder.run(trial, seed)
        if seed is None and (state := study.records[trial].state) != "complete":
            raise InputError(f"Trial {trial} is {state}. Only complete trials keep weights.")
        if seed is not None and run.result() is None:
            seeds = [str(done) for number, done in study.confirmation_scores if number == trial]
            raise InputError(
                f"Trial {trial} has no confirmation run on seed {seed}. Its seeds: {some_of(seeds, 20) or 'none'}."
            )
    result, settings = run.result(), run.settings()
    if result is None or settings is None:
        raise InputError(f"{run.path} holds no finished run.")
    description = {
        "sedstudy": __version__,
        "classes": classes,
        "settings": {
            name: value for name, value in settings.items() if name.startswith(INFERENCE_OPTIONS)
        },
        "seed": settings["train.seed"],
        "validation": result["metrics"],
        **{name: result[name] for name in ("decoding", "sizes", "embedding_origin")},
    }
    content = model_bytes(run.path / WEIGHTS, description)
    if out.exists() and not (out.is_file() and out.read_bytes() == content):
        raise InputError(f"--out {out} exists. Choose another name, or remove it.")
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
    return out
