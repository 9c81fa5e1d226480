PYTHON ?= python3
BIN := .venv/bin
MEMBERS := core $(wildcard plugins/*)
SOURCES := $(addsuffix /src,$(MEMBERS))
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
BENCHMARKS ?= $(subst /,.,$(patsubst benchmarks/%.py,%,$(wildcard $(addprefix benchmarks/,$(addsuffix /*.py,$(notdir $(MEMBERS)))))))
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/llvm/bin:$(PATH)

.PHONY: demo test lint bench dist setup

demo: .venv/triton
	@$(BIN)/python examples/demo.py

test: setup
	-@scripts/install_browsers.sh
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy --strict $(SOURCES) examples/wavepass-setprio/src

# Every benchmark runs, and those that miss a target are named at the end.
bench: setup
	$(BIN)/python scripts/unpack_corpus.py
	@$(BIN)/python -m compileall -q $(SOURCES)
	@missed=; for name in $(BENCHMARKS); do \
		echo "## $$name"; $(BIN)/python -m benchmarks.$$name || missed="$$missed $$name"; \
	done; test -z "$$missed" || { echo "Missed:$$missed"; exit 1; }

dist: $(BIN)/uv
	$(BIN)/uv build --quiet --clear --all-packages --wheel --build-constraints constraints.txt --out-dir dist

setup: .venv/developer .tools/llvm/installed .tools/tritons

.venv/installed: constraints.txt $(addsuffix /pyproject.toml,$(MEMBERS))
	$(PYTHON) -m venv .venv
	$(PIP) $(addprefix -e ./,$(MEMBERS))
	@$(BIN)/python -m compileall -q $(SOURCES)
	@touch $@

$(BIN)/uv: | .venv/installed
	$(PIP) uv

.venv/triton: .venv/installed
	$(PIP) triton
	@touch $@

.venv/developer: .venv/installed requirements-dev.txt
	$(PIP) -r requirements-dev.txt
	@touch $@

.tools/llvm/installed: scripts/install_llvm.py | .venv/developer
	$(BIN)/python scripts/install_llvm.py .tools/llvm
	@touch $@

.tools/tritons: scripts/install_tritons.py | .venv/developer
	$(BIN)/python scripts/install_tritons.py .tools
	@touch $@
