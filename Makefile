PYTHON ?= python3
BIN := .venv/bin
MEMBERS := core $(wildcard plugins/*)
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/llvm/bin:$(PATH)

.PHONY: demo test lint bench dist setup

demo: .venv/installed
	@$(BIN)/python examples/demo.py

test: setup
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict $(addsuffix /src,$(MEMBERS))

bench: setup
	$(BIN)/python benchmarks/schedules.py
	$(BIN)/python benchmarks/tool_speed.py

dist: .venv/developer
	$(BIN)/uv build --quiet --all-packages --wheel --out-dir dist

setup: .venv/developer .tools/llvm/installed

.venv/installed: constraints.txt $(addsuffix /pyproject.toml,$(MEMBERS))
	$(PYTHON) -m venv .venv
	$(PIP) $(addprefix -e ./,$(MEMBERS))
	@touch $@

.venv/developer: .venv/installed requirements-dev.txt
	$(PIP) -r requirements-dev.txt
	@touch $@

.tools/llvm/installed: scripts/install_llvm.py | .venv/developer
	$(BIN)/python scripts/install_llvm.py .tools/llvm
	@touch $@
