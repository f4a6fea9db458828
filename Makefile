# Each target installs what it needs into .venv, and redoes only what has changed.
PYTHON ?= python3
BIN := .venv/bin
C_FILES := $(shell find csrc cuda -name '*.[ch]' -o -name '*.cuh')
# CUDA 13 needs a driver of 580 or later, and a GPU of compute capability 7.5 or more.
CUDA := $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null | \
	awk -F, '/^[0-9]/ { gpus++; old += $$1 + 0 < 580 || $$2 + 0 < 7.5 } END { if (gpus) print (old ? "cuda12" : "cuda") }')
GPU_EXTRA := $(if $(CUDA),[$(CUDA)])
INSTALL := $(BIN)/pip install --quiet --no-compile --no-build-isolation --editable
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -ra -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test split lint kernels stubs docs sanitize wheel clean

demo: .venv/built
	$(BIN)/lqcd pion

test: .venv/built .venv/with-test
	LQCD_TEST_LAUNCHES=build/launches $(PYTEST) $(ARGS)
	@$(if $(ARGS),,touch build/launches/complete)

# Runs the tests marked `split` once more, on real ranks. mpi4py's runner ends all ranks if one fails.
GRID ?= 1.1.1.2
split: .venv/built .venv/with-test
	LQCD_TEST_GRID=$(GRID) OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OMPI_MCA_mpi_yield_when_idle=1 \
		mpiexec --allow-run-as-root --oversubscribe --bind-to none -n $$(($(subst .,*,$(GRID)))) \
		$(BIN)/python -m mpi4py -m pytest -x -q -ra -p no:cacheprovider -m split $(ARGS)

# Compiles the kernels that the tests launched, for two generations of GPU. It needs no GPU.
kernels: build/launches/complete .venv/with-$(or $(CUDA),cuda)
	$(BIN)/python tools/compile_kernels.py build/launches 80 90 $(ARGS)

build/launches/complete: .venv/built
	$(MAKE) test ARGS=

# Renews the kernels' Python signatures, after a change to a KERNEL line.
stubs: .venv/built
	$(BIN)/python tools/kernel_stubs.py > lqcd/_runtime/kernels.pyi

# Builds the manual as a site in build/docs. A warning is an error.
docs: .venv/built .venv/with-docs
	$(BIN)/python tools/manual.py

# Runs the tests that lean hardest on the extension under AddressSanitizer and UBSan. This build also shows
# that Clang has no warnings, and that OpenMP is optional. Python itself leaks at exit, so test_memory.py
# looks for leaks instead.
SANITIZED_TESTS := $(addprefix tests/,fields/test_foreign.py fields/test_orders.py fields/test_spinor.py fields/test_storage.py \
	io/test_write_gauge.py multigrid/test_galerkin.py solvers/test_any_operator.py operators/test_operators.py runtime/test_kernels.py)
sanitize: .venv/with-test
	CC="$(filter ccache,$(CC)) clang" CFLAGS="-O0 -gline-tables-only -Werror -fno-openmp -fsanitize=address,undefined -fno-sanitize-recover=all" \
		$(BIN)/python setup.py --quiet build --build-base build/sanitized --build-lib build/sanitized/lib
	LD_PRELOAD=$$(clang -print-file-name=libclang_rt.asan-$$(uname -m).so) PYTHONPATH=build/sanitized/lib \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc LQCD_DEVICE=cpu \
		$(PYTEST) --capture=sys $(SANITIZED_TESTS)

# Builds the sdist and a wheel from it, into which auditwheel copies OpenMP's library. Then runs the wheel in
# an environment of its own, where no compiler is to be found.
wheel: .venv/with-wheel
	rm -rf dist build/wheel build/unrepaired
	LQCD_ALL_CPUS=1 $(BIN)/python -m build --quiet --outdir build/unrepaired
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --wheel-dir dist build/unrepaired/*.whl
	cp build/unrepaired/*.tar.gz dist
	$(PYTHON) -m venv build/wheel
	build/wheel/bin/pip install --quiet --no-compile dist/*.whl
	cd build/wheel && for command in pion validate; do CC= PATH="$$PWD/bin" lqcd $$command || exit; done

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile 'setuptools>=77' 'numpy>=2.2.5'
	@touch $@

.venv/built: pyproject.toml setup.py $(C_FILES) | .venv/ready
	@echo "Compiling lqcd. The first time, this takes a minute or two."
	$(INSTALL) '.$(GPU_EXTRA)'
	@rm -rf build/launches
	@touch $@

.venv/with-%: pyproject.toml | .venv/built
	$(INSTALL) '.[$*]'
	@touch $@

# clang-tidy sees a family of kernels as the CPU back end includes it.
FAMILIES := $(wildcard csrc/site/kernels/*/*.h)
TIDIED := $(FAMILIES) $(filter-out csrc/cpu/family.c,$(filter %.c,$(C_FILES)))
TIDY_FLAGS := -std=gnu11 -I. -Icsrc -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wno-psabi
TIDY_FLAGS += -Xclang -analyzer-config -Xclang max-nodes=20000
TIDY_NEEDS := .clang-tidy $(filter-out $(FAMILIES),$(filter %.h,$(C_FILES)))
PYTHON_HEADERS = $(shell $(BIN)/python -c \
	'import numpy, sysconfig; print("-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include())')

lint: .venv/with-lint $(TIDIED:%=build/tidy/%.ok)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --no-cache
	$(BIN)/python tools/check_layers.py
	@clang-format --dry-run --Werror $(C_FILES)

build/tidy/csrc/site/%.ok: csrc/site/% $(TIDY_NEEDS)
	clang-tidy --quiet csrc/cpu/family.c -- $(TIDY_FLAGS) -DFAMILY='"site/$*"' -DFAMILIES=FAMILY -DREAL_BYTES=8 \
		$(if $(filter kernels/lanewise/%,$*),-DLANEWISE=1 -DBUILD=scalar -DVECTOR_BYTES=0,-DLANEWISE=0 -DBUILD=baseline -DVECTOR_BYTES=16)
	@mkdir -p $(@D) && touch $@

build/tidy/csrc/python/%.c.ok: csrc/python/%.c $(TIDY_NEEDS) | .venv/ready
	clang-tidy --quiet $< -- $(TIDY_FLAGS) $(PYTHON_HEADERS)
	@mkdir -p $(@D) && touch $@

build/tidy/%.c.ok: %.c $(TIDY_NEEDS)
	clang-tidy --quiet $< -- $(TIDY_FLAGS) -fopenmp
	@mkdir -p $(@D) && touch $@

clean:
	rm -rf .venv build dist lqcd.egg-info lqcd/*.so
