PYTHON ?= python3
BIN = .venv/bin
# The tests import little of what they install, so bytecode is written on first use and not by pip.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check bench gallery

demo: .venv/installed
	$(BIN)/foldwise demo

test: .venv/dev-installed
	$(BIN)/pytest --numprocesses auto --dist loadfile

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
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv-bench/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@
