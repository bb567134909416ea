PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable
# Compiled modules are kept, as the tests start many processes.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --maxprocesses 8 \
  --dist loadfile --no-loadscope-reorder

.PHONY: demo paper test test-light lint docs check-install setup

# In replies of five or six words, one name in place of a pronoun costs much chrF, so the default limit is too tight.
demo: .venv/.demo
	$(BIN)/python examples/front_desk.py runs/front-desk
	$(BIN)/evenhand improve runs/front-desk/train.jsonl --valid runs/front-desk/valid.jsonl \
	  --test runs/front-desk/test.jsonl --model google/flan-t5-small --cluster-field person \
	  --batch-size 16 --max-new-tokens 24 --max-chrf-loss 0.03 --out runs/demo

paper: .venv/.paper
	$(BIN)/evenhand demo

test: .venv/.dev
	$(PYTEST)

test-light: .venv/.test
	$(PYTEST) --light

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python -m tools.generate

check-install:
	PYTHON=$(PYTHON) .ci/check-install

setup: .venv/.dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[models]"
	touch $@

.venv/.paper: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[guesswhat]"
	touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[test]"
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/.demo .venv/.paper .venv/.test
