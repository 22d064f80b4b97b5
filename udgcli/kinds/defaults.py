"""From the user's values to settings. `fit`, `init`, `run` and Python all come through here.

The user's values come first, then what is detected in the source, then the kind's defaults, and last the built-in ones.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from udgcli.kinds import kind_named
from udgcli.settings import Settings
from udgcli.settings.loading import build_settings
from udgcli.settings.schema import flatten

if TYPE_CHECKING:
    from udgcli.kinds.source import Survey

# A kind's default for the key suits only its default for the other setting.
_GOES_WITH = {"probe": "probes", "learning_rate": "optimizer"}


def detect_settings(source: Path, given: Mapping[str, Any]) -> tuple[Settings, "Survey"]:
    """The settings for this source, and what it holds. `given` has the user's values, under dotted keys."""
    # A project's stages detect nothing, and start faster without the readers.
    from udgcli.kinds.detect import detect_source

    survey = detect_source(source, dict(given))
    return with_defaults({**given, **survey.overrides, "source": str(source)}), survey


def with_defaults(values: Mapping[str, Any]) -> Settings:
    """Settings in which the kind's defaults stand for what `values` leave out."""
    defaults = flatten(dict(kind_named(build_settings(values).dataset).defaults))
    for key, other in _GOES_WITH.items():
        if other in values:
            defaults.pop(key, None)
    return build_settings({**defaults, **values})
