PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard mrfast/kernels/*.pyx mrfast/kernels/*.pxd csrc/*.h)

.PHONY: demo test lint sanitize bench build clean

demo: build
	$(BIN)/mrfast wordcount --top 10 LICENSE README.md docs

test: build
	$(BIN)/python -m pytest -q

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint mrfast
	$(BIN)/mypy --strict

# Built in a folder of its own, so that the fast kernels stay in place.
sanitize: .venv/installed
	MRFAST_SANITIZE=1 $(BIN)/python setup.py -q build --build-lib build/sanitized \
		--build-temp build/sanitized-temp
	LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
		PYTHONMALLOC=malloc $(BIN)/python -P -m pytest -q --capture=sys \
		-o "pythonpath=build/sanitized ." tests/kernels

bench: build
	$(BIN)/pip install -q --no-build-isolation -e ".[bench]"
	$(BIN)/python -m benchmarks

build: .venv/built

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[dev]"
	touch $@ .venv/built

.venv/built: .venv/installed setup.py $(KERNELS)
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@

clean:
	rm -rf .venv build *.egg-info mrfast/kernels/*.so
