PYTHON ?= python3
VENV ?= .venv
CONFIG ?= configs/breakout.yaml

.PHONY: train test benchmark

train: $(VENV)/requirements.installed
	$(VENV)/bin/python run.py $(CONFIG) $(ARGS)

test: $(VENV)/requirements-dev.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/pytest -n 2

benchmark: $(VENV)/requirements.installed
	$(VENV)/bin/python -m benchmarks.speed $(ARGS)

$(VENV)/%.installed: %.txt requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -r $<
	touch $@
