PYTHON ?= python3
# auto takes a CUDA build of torch only where there is a GPU. Set cpu or cuda to choose.
TORCH ?= auto
ARGS ?= train.iterations=30 eval.tasks=40

BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALLED := .venv/installed-$(TORCH)

.PHONY: train test test-all lint docs gpu-check install

train: $(INSTALLED)
	$(BIN)/python scripts/train_rl.py $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 -m "not slow"

test-all: $(INSTALLED)
	$(BIN)/python -m pytest -n 2

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy metarl_l2f scripts benchmarks docs
	$(BIN)/lint-imports --no-cache

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

gpu-check: $(INSTALLED)
	$(BIN)/python benchmarks/gpu_check.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) scripts/install.py $(TORCH)
	rm -f .venv/installed-*
	touch $(sort $@ .venv/installed-auto)
