PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
CONFIG ?= configs/breakout.yaml
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: train test benchmark

train: $(VENV)/cpu-torch $(VENV)/requirements.installed
	$(VENV)/bin/python run.py $(CONFIG) $(ARGS)

test: $(VENV)/requirements-dev.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/python -m compileall -q async_rl learners networks  # for the many processes that the tests start
	$(VENV)/bin/pytest -n 3 --dist worksteal  # three for two cores, since tests often wait for a process

benchmark: $(VENV)/cpu-torch $(VENV)/requirements.installed
	$(VENV)/bin/python -m benchmarks.speed $(ARGS)

# Made again, an older environment would keep its own Python. It is not cleared, as it may hold your own packages.
$(VENV)/made: .python-version
	test -e $(VENV)/pyvenv.cfg || $(PYTHON) -m venv $(VENV)
	@$(VENV)/bin/python -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(shell cat $<)".split("."))))' \
		|| { echo "$(VENV) needs Python $(shell cat $<): remove it, or give VENV=another-folder"; exit 1; }
	touch $@

# On Linux, the default torch brings gigabytes of CUDA.
$(VENV)/cpu-torch: requirements.txt $(VENV)/made
	$(VENV)/bin/pip install --no-deps --index-url $(TORCH_INDEX) $$(grep ^torch== $<)
	touch $@

$(VENV)/%.installed: %.txt requirements.txt $(VENV)/made
	$(VENV)/bin/pip install -r $<
	touch $@
