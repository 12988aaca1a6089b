PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CORE := $(VENV)/.core
INSTALLED := $(VENV)/.installed

RECIPES := baseline tuned
BENCHMARKS ?= $(basename $(notdir $(wildcard benchmarks/*.py)))
CPP_SOURCES = $(shell find harness kernels tests benchmarks -type f \
	\( -name '*.h' -o -name '*.hpp' -o -name '*.hip' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh' \))

.PHONY: install run test lint format bench wheel

install: $(INSTALLED)

$(CORE): requirements.txt pyproject.toml
	@$(PYTHON) scripts/install.py $(VENV) core
	@touch $@

$(INSTALLED): $(CORE)
	@$(PYTHON) scripts/install.py $(VENV) extras
	@touch $@

# Torch's bytecode is left to the first import.
unexport PYTHONDONTWRITEBYTECODE

run: $(CORE)
	$(BIN)/hipsmith render $(RECIPES)
	for recipe in $(RECIPES); do $(BIN)/hipsmith eval $$recipe || exit; done
	$(BIN)/hipsmith bench $(RECIPES)
	$(BIN)/hipsmith diff $(RECIPES)

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	@$(BIN)/clang-format --dry-run --Werror $(CPP_SOURCES)
	$(BIN)/hipsmith render --all --check

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CPP_SOURCES)

# One alone: make bench BENCHMARKS=commands
bench: install
	@status=0; for name in $(BENCHMARKS); do \
		printf '\n== %s\n' $$name; $(BIN)/python benchmarks/$$name.py || status=1; \
	done; exit $$status

wheel: install
	$(BIN)/python -m build --wheel --no-isolation
