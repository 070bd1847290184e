BIN := .venv/bin
PORT ?= 9092

# Tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint bench bench-job bench-shapes bench-python bench-connectors bench-operating
.PHONY: chaos soak kafka opensearch reference lock
.NOTPARALLEL:

setup: .venv/ready

.venv/ready: pyproject.toml requirements-dev.txt
	test -x $(BIN)/python || { python=$$(devtools/find-python) && "$$python" -m venv .venv; }
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	mkdir -p .venv/source && ln -sfn ../.. .venv/source/headrace
	touch $@

demo: setup
	@PATH="$(CURDIR)/$(BIN):$$PATH" examples/demo/run

test: setup
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.venv/source $(BIN)/lint-imports --no-logo

bench: bench-job bench-shapes bench-python bench-connectors bench-operating

bench-job: setup
	$(BIN)/python -m benchmarks $(ARGS)

bench-shapes: setup
	$(BIN)/python -m benchmarks.shapes
	$(BIN)/python -m benchmarks.retries
	$(BIN)/python -m benchmarks.metrics

bench-python: setup
	$(BIN)/python -m benchmarks.rules
	$(BIN)/python -m benchmarks.pipeline
	$(BIN)/python -m benchmarks.guard
	$(BIN)/python -m benchmarks.near
	$(BIN)/python -m benchmarks.embed
	$(BIN)/python -m benchmarks.enriching

bench-connectors: setup
	$(BIN)/python -m benchmarks.formats
	$(BIN)/python -m benchmarks.writing
	$(BIN)/python -m benchmarks.opensearch
	$(BIN)/python -m benchmarks.search

bench-operating: setup
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.operating

chaos: setup
	$(BIN)/python -m chaos $(ARGS)
	$(BIN)/python -m chaos.mutants

soak: setup
	$(BIN)/python -m chaos.soak $(ARGS)
	$(BIN)/python -m chaos.backlog

kafka: setup
	$(BIN)/python -m devtools.kafka --port $(PORT)

opensearch: setup
	$(BIN)/python -m devtools.opensearch

reference: setup
	$(BIN)/python -m devtools.reference > docs/reference.md
	$(BIN)/headrace schema > docs/job.schema.json
	$(BIN)/python -m headrace.console.metrics_page > docs/metrics.md

lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file requirements-dev.txt
