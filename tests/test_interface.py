from importlib import import_module
from pathlib import Path

RELEASED = [line.split() for line in Path(__file__).with_name("released_names.txt").read_text().splitlines()]


def test_every_released_function_and_class_keeps_its_import_path():
    lost = [
        f"{module}.{name}" for module, *names in RELEASED for name in names if not hasattr(import_module(module), name)
    ]
    assert lost == []
