# The pins in constraints.txt need Python 3.11 or newer. The TFLite converter exists only for x86-64.
PYTHON ?= $(shell for each in python3.11 python3.12 python3.13 python3; do $$each -V >/dev/null 2>&1 && break; done; echo $$each)
EXTRAS := train,imaging,dev
ifeq ($(shell uname -m),x86_64)
EXTRAS := $(EXTRAS),tflite
endif
BIN := .venv/bin

export ORT_DISABLE_TELEMETRY := 1

.PHONY: install demo test lint test-console test-install test-system test-arm

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@

demo: install
	$(BIN)/spectrasort demo

# Many tests wait on a simulated line, so there are more workers than a small machine has cores.
test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadscope

# Needs Debian's chromium and prometheus.
test-console: install
	$(BIN)/pytest -m programs tests/console

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-install test-system test-arm: test-%: install
	tests/$*/run
