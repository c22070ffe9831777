PYTHON ?= python3
BIN := .venv/bin
CLI := $(BIN)/timesead-stepmania
INSTALLED := .venv/.installed
# Python compiles the little that it imports, unless it may not keep the result. These two would warn as they compile.
PRECOMPILED := $(if $(PYTHONDONTWRITEBYTECODE),.venv/lib,$(addprefix .venv/lib/*/site-packages/,timesead reservoirpy))
# Through the environment, so that the shell never reads the path as code.
override export STEPMANIA_SONGS := $(value SONGS)
unexport SONGS

.PHONY: install demo benchmark test lint bench results omniboard

install: $(INSTALLED)

# torch must be in the same pip call as timesead, or pip replaces it with a CUDA build of 6 GB.
$(INSTALLED): setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' || \
		{ echo "$(PYTHON) is not Python 3.11, 3.12 or 3.13. Name one that is, as in: make PYTHON=python3.13"; exit 2; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt torch==2.13.0 --editable ".[dev,open]"
	@$(BIN)/python -m compileall -qq -j 0 $(PRECOMPILED) > /dev/null 2>&1 || true
	touch $@

demo: install
	$(CLI) demo

benchmark: install
ifeq ($(value STEPMANIA_SONGS),)
	$(CLI) benchmark with paper edition=open $(WITH)
else
	$(CLI) benchmark with paper "songs=$$STEPMANIA_SONGS" $(WITH)
endif

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npx --yes @biomejs/biome@2.6.13 ci --error-on-warnings

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

results: install
	$(BIN)/python -m benchmarks.results $(ONLY)

omniboard: install
	$(CLI) omniboard
