"""Where plug-ins import the base class of post-processors from."""

from sedstudy.scoring.postprocessing import Choice, PostProcessor

__all__ = ["Choice", "PostProcessor"]
