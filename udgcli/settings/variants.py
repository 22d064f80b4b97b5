"""Variants: methods under a name of the user's, with their own values for some settings."""

import re
from collections.abc import Callable
from typing import Any

from udgcli.common.errors import InputError
from udgcli.common.user_code import is_user_code
from udgcli.settings.data import SourceSettings
from udgcli.settings.methods import METHODS, method_entry
from udgcli.settings.schema import SECTIONS, GridSettings, MachineSettings, Settings

VARIANT_EXAMPLE = "`variants: {strong: {method: scl, lambda2: 4}}`"
_SHARED = {*GridSettings.model_fields, *SourceSettings.model_fields, *MachineSettings.model_fields} - {
    "precision",
    "compile",
}

Values = dict[str, Any]


def check_variant(name: str, given: Values, cast: Callable[[Values], Values]) -> Values:
    """A variant's dotted values as a typed, nested mapping. `cast` checks settings and gives them their types."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,59}", name):
        raise InputError(f"The variant '{name}' needs a name of letters, digits, _ and -, starting with a letter.")
    method = given.get("method")
    if not isinstance(method, str):
        raise InputError(f"The variant {name} needs a `method`, as in {VARIANT_EXAMPLE}.")
    # An own method finds its options under its name in `context.settings`.
    if name.lower() in METHODS or (is_user_code(method) and name.replace("-", "_") in Settings.model_fields):
        raise InputError(f"The variant {name} has the name of a built-in method or a setting. Choose another name.")
    if given.get("options") is not None:
        raise InputError(f"variants.{name}.options should hold `key: value` pairs.")
    options = {key.removeprefix("options."): value for key, value in given.items() if key.startswith("options.")}
    changes = {key: value for key, value in given.items() if key.partition(".")[0] not in ("method", "options")}
    if shared := [key for key in changes if key.partition(".")[0] in _SHARED]:
        hint = " `input_size` shows a variant the images at another size." if shared[0] == "image_size" else ""
        raise InputError(f"The variant {name} cannot set {shared[0]}, which the whole grid shares. Move it out.{hint}")
    try:
        if not is_user_code(method):
            own_keys = method_entry(method).settings
            if own_keys is not None and (strays := options.keys() - own_keys):
                raise InputError(f"{method} has no option {min(strays)}. Take it out of `options`.")
            changes |= {key if own_keys else f"{method}.{key}": value for key, value in options.items()}
            options = {}
        typed = cast(changes)
    except InputError as error:
        raise InputError(f"In the variant {name}: {error}") from None
    variant: Values = {"method": method}
    for key in filter(typed.__contains__, changes):
        section, _, inner = key.partition(".")
        if section in SECTIONS:
            variant.setdefault(section, {})[inner] = typed[key]
        else:
            variant[key] = typed[key]
    return variant | ({"options": options} if options else {})
