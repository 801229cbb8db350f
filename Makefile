PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-interfaces test-library check bench gallery

demo: .venv/installed
	$(BIN)/foldwise demo

# Two halves of about equal length, side by side.
INTERFACES = tests/cli tests/cluster tests/report tests/test_docs.py tests/test_gallery.py
test: .venv/dev-installed
	$(MAKE) -k -j2 test-interfaces test-library

test-interfaces:
	$(BIN)/pytest -p no:cacheprovider $(INTERFACES)

test-library:
	$(BIN)/pytest $(addprefix --ignore=,$(INTERFACES))

check: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gallery: .venv/installed
	$(BIN)/python gallery/redraw.py

# Example: make bench RUN="searches.py Tree"
RUN ?= searches.py
bench: .venv-bench/installed
	cd benchmarks && env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE "$(CURDIR)/.venv-bench/bin/python" $(RUN)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv-bench/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@
