"""predict.py, which runs model.onnx without udg. It is a kind's reader followed by `runner.py`."""

from importlib.util import find_spec
from pathlib import Path

from udgcli.kinds.base import Kind

_OPENING = '''"""Predict with model.onnx and bundle.json, which lie beside this script. It does not need udg.

    python predict.py INPUT --to predictions.csv

{about}
"""
'''
_ENDING = """

if __name__ == "__main__":
    main(read)
"""


def script_for(kind: Kind) -> str | None:
    """None for a kind that has no reader without udg."""
    if not kind.script_reader:
        return None
    about, reader = _source(kind.script_reader)
    _, runner = _source(f"{__name__}.runner")
    lines = [*reader, "", "", *runner]
    imports = {line for line in lines if line.startswith(("import ", "from "))}
    code = "\n".join(line for line in lines if line not in imports).strip()
    while "\n\n\n\n" in code:
        code = code.replace("\n\n\n\n", "\n\n\n")
    ordered = sorted(imports, key=lambda line: (line.startswith("from "), line))
    return "\n".join([_OPENING.format(about=about), *ordered, "", code, _ENDING])


def _source(module: str) -> tuple[str, list[str]]:
    """Its docstring, and its other lines."""
    spec = find_spec(module)
    assert spec and spec.origin
    _, docstring, code = Path(spec.origin).read_text(encoding="utf-8").split('"""', 2)
    return docstring.strip(), code.splitlines()
