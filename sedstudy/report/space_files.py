"""Space files that repeat the study, or train one of its trials."""

import io
from typing import Any

from ruamel.yaml import YAML

from sedstudy.analysis.study import Study


def study_space(study: Study) -> str:
    manifest, space = study.manifest, study.manifest["space"]
    rest = {name: space[name] for name in ("baseline", "objectives", "sampler", "pruning")}
    rest |= {name: manifest[name] for name in ("budget", "confirm")}
    if rest["budget"]["trials"]:
        rest["budget"] = rest["budget"] | {
            "trials": max(rest["budget"]["trials"], len(study.standing))
        }
    # With the axis of a type dropped, that type's options would be refused.
    known = {
        *space["defaults"],
        *(key.split()[2] for key in space["defaults"] if key.startswith("the default ")),
    }
    return _dump(
        study,
        {name: value for name, value in space["fixed"].items() if name in known} | space["axes"],
        rest,
    )


def trial_space(study: Study, number: int) -> str:
    """With every option written out, so that it trains the same whatever the defaults become."""
    return _dump(study, study.settings(number), {"objectives": study.objectives, "pruning": None})


def _dump(study: Study, parameters: dict[str, Any], rest: dict[str, Any]) -> str:
    paths = {"data": study.manifest["data"]}
    if any(launch["plugins"] for launch in study.launches):
        paths["plugins"] = study.manifest["plugin_folder"]
    yaml, text = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = None, 120
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(paths | {"parameters": parameters} | rest, text)
    return text.getvalue()
