PYTHON ?= python3
VENV := .venv
# DVC looks for udg on the PATH.
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
BIN := $(VENV)/bin

.PHONY: run test install lint bench gpu generated

run: install
	@test -e .git || git init -q
	$(BIN)/dvc repro
	@$(BIN)/udg report --show --out out
	@echo "dvc.lock records this run. Leave it untracked here; commit it in your own project (docs/pipeline.md)."

test: install
	$(BIN)/pytest -n 2 --dist worksteal

install: $(VENV)/.installed

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.speed

# The CUDA tests, timings and PACS, as in `make gpu PACS=pacs.zip MINUTES=30`. It carries on where it stopped.
MINUTES ?= 10
gpu: install
	$(BIN)/python -m benchmarks.gpu --source "$(PACS)" --minutes $(MINUTES)
	$(BIN)/python -m scripts.generate

# params.yaml and the generated parts of the docs.
generated: install
	$(BIN)/python -m scripts.generate

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@
