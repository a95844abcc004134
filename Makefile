PYTHON ?= python3
# auto takes a CUDA build of torch only where there is a GPU. Set cpu or cuda to choose.
TORCH ?= auto
ARGS ?= train.iterations=30 eval.tasks=40

BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALLED := .venv/installed-$(TORCH)

.PHONY: train test lint install

train: $(INSTALLED)
	$(BIN)/python scripts/train_rl.py $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 2

# mypy and import-linter cannot follow the folders that install under another name, so they read
# the built wheel.
lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	rm -rf build
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --target build/unpacked .
	cd build/unpacked && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache -p metarl_l2f
	cd build/unpacked && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache ../../scripts ../../benchmarks ../../results
	cd build/unpacked && ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml
	rm -rf build

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) scripts/install.py $(TORCH)
	rm -f .venv/installed-*
	touch $(sort $@ .venv/installed-auto)
