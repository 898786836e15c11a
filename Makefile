PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(shell find mrfast csrc -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
STUBS := $(subst /,.,$(basename $(shell find mrfast -name '*.pyi')))

.NOTPARALLEL:
.PHONY: demo test test-cluster test-services test-oldest lint sanitize sanitize-quick fuzz bench \
	bench-hadoop fetch-services build clean

demo: .venv/base .venv/built
	$(BIN)/mrfast wordcount --top 10 LICENSE

test: build
	$(BIN)/python -m pytest -q

# In a network namespace of its own, so that Ray can reach nothing but loopback.
test-cluster: build
	$(BIN)/python -m benchmarks.loopback $(BIN)/python -m pytest -q tests/cluster

# Real HDFS, MinIO, Hadoop and Spark: downloaded first, then run where there is only loopback.
# This needs Java 17, Maven and micromamba.
MINIO := $(CURDIR)/build/minio
test-services: build fetch-services
	$(BIN)/pip install -q --no-index --find-links build/wheels pyspark
	PATH="$(MINIO)/bin:$$PATH" \
		$(BIN)/python -m benchmarks.loopback $(BIN)/python -m pytest -q tests/services

# It installs nothing into .venv, so it can run beside the other tests.
fetch-services: .venv/dev $(MINIO)/bin/minio build/wheels/complete
	$(BIN)/python -m benchmarks.hadoop.jars

build/wheels/complete: | .venv/dev
	$(BIN)/pip wheel -q --wheel-dir build/wheels pyspark
	touch $@

$(MINIO)/bin/minio:
	micromamba create -q -y -p $(MINIO) -c conda-forge minio-server

# In a copy of the checkout, built and run with every dependency at its lower bound. Those versions
# have wheels for Python 3.11 and 3.12.
OLDEST := $(CURDIR)/build/oldest
test-oldest:
	rm -rf $(OLDEST) && mkdir -p $(OLDEST)
	git ls-files | tar -cf - -T - | tar -xf - -C $(OLDEST)
	$(PYTHON) tests/oldest.py > $(OLDEST)/constraints.txt
	PIP_CONSTRAINT=$(OLDEST)/constraints.txt PIP_BUILD_CONSTRAINT=$(OLDEST)/constraints.txt \
		$(MAKE) -C $(OLDEST) test

# stubtest compares each .pyi with its built kernel. A stub may leave out what only Cython uses.
lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint mrfast
	$(BIN)/mypy --strict
	$(BIN)/stubtest --mypy-config-file pyproject.toml --allowlist tests/stubtest_allowlist.txt \
		--ignore-unused-allowlist --ignore-missing-stub --ignore-positional-only \
		--ignore-disjoint-bases $(STUBS)

# Built and run in a folder of its own, so that the fast kernels stay in place. ASan has to find
# libstdc++ at the start to follow pyarrow's exceptions, and watches only what malloc returns.
SANITIZED := $(CURDIR)/build/sanitized
SANITIZED_TESTS := kernels compiler frames tables streaming
sanitize-quick: SANITIZED_TESTS := kernels compiler tables/test_text_kernels.py
sanitize sanitize-quick: .venv/dev
	MRFAST_SANITIZE=1 $(BIN)/python setup.py -q build --build-lib $(SANITIZED) \
		--build-temp build/sanitized-temp
	cd $(SANITIZED) && PYTHONPATH=$(SANITIZED) ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)" \
		PYTHONMALLOC=malloc ARROW_DEFAULT_MEMORY_POOL=system \
		$(abspath $(BIN))/python -m pytest -q --capture=sys -o "pythonpath=$(SANITIZED) ." \
		$(SANITIZED_TESTS:%=$(CURDIR)/tests/%)

# One target of tests/compiler/fuzz_parsers.py or tests/formats/fuzz.py, on kernels with
# clang's coverage and ASan.
FUZZED := $(CURDIR)/build/fuzzed
FUZZER ?= compiler.fuzz_parsers
TARGET ?= json
SECONDS ?= 600
fuzz: .venv/dev
	$(BIN)/pip install -q atheris
	CC="clang -fsanitize=fuzzer-no-link,address" LDSHARED="cc -shared" \
		$(BIN)/python setup.py -q build --build-lib $(FUZZED) --build-temp build/fuzzed-temp
	cd $(FUZZED) && PYTHONPATH=$(FUZZED):$(CURDIR) ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD=$$(echo $(CURDIR)/.venv/lib/*/site-packages/asan_with_fuzzer.so) \
		$(abspath $(BIN))/python -m tests.$(FUZZER) $(TARGET) -max_total_time=$(SECONDS)

bench: build
	$(BIN)/pip install -q --no-build-isolation -e ".[bench]"
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.loopback $(BIN)/python -m benchmarks cluster hdfs

# mrfast against Hadoop on one HDFS. This needs Java 17 and Maven.
bench-hadoop: build
	$(BIN)/python -m benchmarks.hadoop --slow 20

# Where Python may not write bytecode, each new process would otherwise compile the package again.
build: .venv/dev .venv/built
	$(BIN)/python -m compileall -q mrfast

# The demo does without the test tools, which take a minute to install.
.venv/base: EXTRAS := [build]
.venv/dev: EXTRAS := [build,dev]
.venv/base .venv/dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".$(EXTRAS)"
	touch $@ .venv/base .venv/built

.venv/built: setup.py $(KERNELS)
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@

clean:
	rm -rf .venv build *.egg-info
	find mrfast -name '*.so' -delete
