PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: evals test lint docs picture benchmarks traces

evals: $(VENV)/.runtime
	$(BIN)/pytest evals/ --misroute-variant=all -q

test: $(VENV)/.dev $(VENV)/.hosts
	$(BIN)/python -m compileall -q src
	PATH="$(abspath $(VENV))/hosts/node_modules/.bin:$$PATH" $(BIN)/pytest tests/ -n auto -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Rewrites the parts of the docs that are generated. The tests fail when they are out of date.
docs: $(VENV)/.dev
	UPDATE_DOCS=1 $(BIN)/pytest tests/ -q -k generated

# Draws the README's picture of the example's HTML diff. It needs chromium.
picture: evals $(VENV)/.dev
	$(BIN)/python docs/picture.py

# In an environment of its own, where no development tool's plugin slows pytest down.
# `make benchmarks ROWS="replay memory"` measures only those rows. promptfoo needs npm.
benchmarks:
	$(PYTHON) -m venv $(VENV)-benchmarks
	$(VENV)-benchmarks/bin/pip install -q -c constraints.txt . -r benchmarks/requirements.txt
	-npm install --silent --prefix $(VENV)-benchmarks --no-package-lock --ignore-scripts promptfoo@0.121.20
	$(VENV)-benchmarks/bin/python benchmarks/speed.py $(CATALOGUE) $(ROWS:%=--row %)

# Imports traces that the real tracing SDKs write of a scripted agent. The Vercel AI SDK needs npm.
traces: $(VENV)/.runtime
	$(PYTHON) -m venv $(VENV)-traces
	$(VENV)-traces/bin/pip install -q -r benchmarks/traces/requirements.txt
	cp benchmarks/traces/package.json $(VENV)-traces/
	-npm install --silent --prefix $(VENV)-traces --no-package-lock --ignore-scripts
	NODE_PATH="$(abspath $(VENV))-traces/node_modules" \
	$(VENV)-traces/bin/python benchmarks/traces/check.py --misroute $(BIN)/misroute $(ROW)

$(VENV)/.runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

# Each host, at the version that its file in src/misroute/hosts names.
$(VENV)/.hosts: $(wildcard src/misroute/hosts/*.py) | $(VENV)/.runtime
	packages=$$($(BIN)/python -c 'from misroute.hosts.table import HOSTS; \
	print(*(f"{host.package}@{host.version}" for host in HOSTS.values()))') && \
	npm install --prefix $(VENV)/hosts --no-package-lock --save-exact --no-audit --no-fund $$packages
	touch $@
