PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PEERS := .venv-bench/bin
CONFIGS := $(wildcard configs/*.yaml)

.PHONY: demo setup test lint test-slow smoke papers docs docs-check bench records plant-tests parity clean

demo: setup  ## Run and plot the headline experiment
	$(BIN)/sysid run configs/rsrls_nonstationary.yaml
	$(BIN)/sysid plot results/rsrls_nonstationary

setup: .venv/installed

test: lint  ## Lint, types, import rules and tests
	$(BIN)/pytest -q -n auto --maxprocesses 8

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: setup  ## The tests that take minutes
	$(BIN)/pytest -q -m slow

smoke: setup  ## Every config, with few runs
	rm -rf build/smoke
	SYSID_OFFLINE=1 $(BIN)/sysid run $(CONFIGS) --skip-missing-data --out build/smoke --set runs=2 --set tuning.runs=1
	$(BIN)/sysid plot build/smoke

papers: setup  ## Every config in full, its report, and the verdict on every claim
	$(BIN)/sysid run $(CONFIGS) --skip-missing-data
	$(BIN)/sysid plot results
	$(BIN)/sysid verify results

docs: papers  ## Regenerate the figures, tables, verdicts and config reference in docs/
	$(BIN)/python docs/generate.py --pictures

docs-check: setup  ## Run the commands in the README and the pages, from a built wheel
	$(BIN)/pytest -q -m docs

bench: .venv-bench/installed  ## Speed beside other tools; ONLY=filters picks one file of benchmarks/suites
	$(PEERS)/python -m benchmarks.table $(ONLY)

records: setup  ## The default fit on each public record, beside the best published figure; ONLY=silverbox picks one
	$(BIN)/python -m benchmarks.records $(ONLY)

plant-tests: setup  ## The default fit on simulated plant tests; SEED=2 draws others, and ONLY="3 17" picks cases
	$(BIN)/python -m benchmarks.plant_tests $(ONLY) $(if $(SEED),--seed $(SEED))

parity: .venv-bench/installed  ## The tests that compare results with other tools
	$(PEERS)/pytest -q -m peers tests/peers

clean:
	rm -rf .venv .venv-bench build

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e ".[cluster,datasets,dev]"
	touch $@

.venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	$(PEERS)/python -m pip install -q -e ".[bench,cluster]"
	touch $@
