# Each target installs what it needs: system packages with apt, and the rest under .venv/ and build/.

PYTHON ?= python3
JOBS ?= $(shell nproc)

BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/pip install --quiet --no-compile
PYTEST := $(BIN)/pytest --quiet --numprocesses $(JOBS) -rfEs
# One C++ build serves the wheel, the unit tests and clang-tidy.
BUILD := build/release
TRITONS := 3.6.0 3.7.1 3.8.0 3.9.0
# The folder python/test of Triton 3.6.0. Name that of a checkout to do without micromamba.
TRITON_TESTS ?= build/triton-tests
CONFORMANCE_FILES := core standard random conversions block_pointer tensor_descriptor tuple
SANITIZED := build/sanitize
FUZZ_SECONDS ?= 600
JOURNAL := $(CURDIR)/build/conformance.jsonl
MACHINES := x86_64 aarch64
MANYLINUX := build/manylinux
ARM := $(CURDIR)/build/arm
ON_ARM := scripts/emulate-arm.sh $(ARM)/root

BUILD_PACKAGES := ccache clang-22 cmake g++ libgtest-dev libmlir-22-dev libzstd-dev lld-22 \
  llvm-22-dev llvm-22-tools mlir-22-tools ninja-build python3-dev python3-venv zlib1g-dev
# For `tilewright aot` to serve the other machine, and for the tests of that.
CROSS_PACKAGES := g++-$(subst _,-,$(filter-out $(shell uname -m),$(MACHINES)))-linux-gnu \
  qemu-user-static
SANITIZER_PACKAGES := libclang-rt-22-dev
LINT_PACKAGES := clang-format-22 clang-tidy-22

sources = $(shell find $(1) -type f -not -path '*/__pycache__/*' $(2))
WHEEL_SOURCES := CMakeLists.txt pyproject.toml $(call sources,cmake include lib python runtime tools)
CXX_SOURCES := $(call sources,benchmarks include lib python runtime test tools,-regex '.*\.\(c\|cpp\|h\)')
# The build compiles these a folder at a time, and clang-tidy reads them so too.
UNITED := $(shell grep -L '^using namespace llvm;' $(filter lib/%.cpp test/unit/%.cpp,$(CXX_SOURCES)))
FORMATTED := $(CXX_SOURCES) $(wildcard examples/*/*.c)

export PATH := $(BIN):$(PATH)
# pip compiles nothing, so without bytecode each child process of a test would parse PyTorch anew.
unexport PYTHONDONTWRITEBYTECODE
export TRITON_CACHE_DIR ?= $(CURDIR)/build/triton-cache
export TORCHINDUCTOR_CACHE_DIR ?= $(CURDIR)/build/inductor-cache

.PHONY: bench demo wheel wheels sdist test-arm-wheel test test-unit test-lit test-python test-generated test-generated-gpu \
  test-generated-dots test-newest-triton test-tritons test-flaggems test-libraries test-sanitizers test-races fuzz sanitized conformance \
  lint compile-alone format docs clean

demo: .venv/installed
	$(BIN)/python examples/demo.py

wheel: .venv/wheel

# What a release consists of.
wheels: $(addprefix wheel-,$(MACHINES)) sdist

sdist: .venv/wheels-requirements
	$(BIN)/python -m build --sdist --no-isolation --outdir dist/release .

# auditwheel names the oldest system that a wheel suits, which must be no newer than its tag says.
wheel-%: .venv/wheels-requirements $(MANYLINUX)/toolchain/created $(MANYLINUX)/%/debian
	rm -f $(MANYLINUX)/$*/*.whl
	$(BIN)/python -m build --wheel --no-isolation --outdir $(MANYLINUX)/$* \
	  -Cbuild-dir=$(MANYLINUX)/$*/build -Cwheel.tags=cp310-abi3-manylinux_2_28_$* \
	  -Ccmake.define.CMAKE_TOOLCHAIN_FILE=$(CURDIR)/cmake/manylinux/Toolchain.cmake \
	  -Ccmake.define.TILEWRIGHT_MANYLINUX=$(CURDIR)/$(MANYLINUX) \
	  -Ccmake.define.CMAKE_SYSTEM_PROCESSOR=$* .
	$(BIN)/auditwheel show --json $(MANYLINUX)/$*/*.whl | \
	  grep -E '"overall_tag": "manylinux_2_(17|2[0-8])_$*"'
	mkdir -p dist/release
	mv $(MANYLINUX)/$*/*.whl dist/release

test: test-unit test-lit test-python

test-unit: .venv/wheel
	cmake --build $(BUILD) --target tilewright-unit
	$(BUILD)/tilewright-unit --gtest_brief=1

# The binary itself, since the installed command starts Python first.
test-lit: .venv/installed .venv/test-requirements
	$(BIN)/lit --succinct --verbose --path $(BUILD)/bin test

test-python: .venv/installed .venv/test-requirements
	$(PYTEST)

# The CPU benchmarks. The first redraws the README's chart.
bench: .venv/installed .venv/test-requirements
	$(BIN)/python benchmarks/cpu.py --limits --chart docs/cpu-speed.svg
	$(BIN)/python benchmarks/cpu_overheads.py
	$(BIN)/python benchmarks/cpu_libraries.py

# Random kernels against their NumPy model. SEEDS is the first and the last.
test-generated: .venv/installed .venv/test-requirements
	cd test/python && $(BIN)/python -m generator $(or $(SEEDS),0 4999) $(ARGS)

# Random kernels for a GPU, checked by their PTX. With ARGS=--gpu, they also run beside stock's.
test-generated-gpu: .venv/installed .venv/test-requirements
	cd test/python && $(BIN)/python -m gpu_generator $(or $(SEEDS),0 999) $(ARGS)

# Random attention and matmul kernels, rescheduled for a GPU.
test-generated-dots: .venv/installed .venv/test-requirements
	cd test/python && $(BIN)/python -m dot_generator $(or $(SEEDS),0 299) $(ARGS)

# The Arm wheel under qemu. This takes about 80 minutes of one processor.
test-arm-wheel: export TRITON_CACHE_DIR := $(ARM)/cache
test-arm-wheel: wheel-aarch64 $(ARM)/venv/created
	$(ON_ARM) $(BIN)/pip --python $(ARM)/venv/bin/python install --quiet --no-deps --force-reinstall \
	  dist/release/*_aarch64.whl
	grep '^[^#]' test/arm-wheel.txt | \
	  xargs $(ON_ARM) $(ARM)/venv/bin/python -m pytest --quiet --numprocesses $(JOBS) -rfEs
	for sample in '100 349 --levels neonbf16' '350 474 --levels neon' '475 599 --levels neondot'; do \
	  $(ON_ARM) env -C test/python $(ARM)/venv/bin/python -m generator $$sample || exit; \
	done

test-newest-triton: test-triton-$(lastword $(TRITONS))

test-tritons: $(addprefix test-triton-,$(TRITONS))

# The Python tests under another Triton, which comes first on the path.
test-triton-%: .venv/installed .venv/test-requirements build/triton-%/triton
	PYTHONPATH=$(CURDIR)/build/triton-$* $(PYTEST)

# Triton's own language tests, unmodified. A run that was interrupted continues where it stopped.
conformance: .venv/installed .venv/conformance-requirements $(TRITON_TESTS)
	@[ $(JOURNAL) -nt .venv/installed ] || rm -f $(JOURNAL)
	cd $(TRITON_TESTS) && PYTHONPATH=$(CURDIR)/test/conformance $(PYTEST) -rfE -p tally \
	  -c $(CURDIR)/test/conformance/pytest.ini --rootdir . --confcutdir . --journal $(JOURNAL) \
	  --device cpu $(CONFORMANCE_FILES:%=unit/language/test_%.py) $(ARGS)

test-flaggems: .venv/installed .venv/test-requirements build/flaggems/flag_gems
	PYTHONPATH=$(CURDIR)/build/flaggems FLAGGEMS_CACHE_DIR=$(CURDIR)/build/flaggems-cache \
	  $(PYTEST) test/libraries

# Other libraries' own GPU tests, on the virtual device. A run that was interrupted continues.
test-libraries: .venv/installed .venv/test-requirements
	@mkdir -p build/libraries; find build/libraries -maxdepth 1 -name '*.jsonl' ! -newer $< -delete
	$(BIN)/python test/libraries/suites.py build/libraries $(SUITES)

# MLIR's archives are not instrumented, so they would trip over what inline code of their own, compiled
# into ours, has marked as unused.
test-sanitizers fuzz: export ASAN_OPTIONS := allow_user_poisoning=0:detect_container_overflow=0
test-sanitizers fuzz: export UBSAN_OPTIONS := print_stacktrace=1

sanitized: .venv/sanitizer-requirements
	cmake -S . -B $(SANITIZED) -G Ninja -DCMAKE_BUILD_TYPE=None -DTILEWRIGHT_PYTHON=OFF \
	  -DTILEWRIGHT_SANITIZE=ON -DTILEWRIGHT_ASSERTIONS=ON
	cmake --build $(SANITIZED) -j $(JOBS) --target all tilewright-unit tilewright-fuzz

# Recovery from a crash leaks by design.
test-sanitizers: sanitized .venv/installed .venv/test-requirements
	$(SANITIZED)/tilewright-unit --gtest_brief=1 --gtest_filter='-Recovery.*'
	LSAN_OPTIONS=detect_leaks=0 $(SANITIZED)/tilewright-unit --gtest_brief=1 --gtest_filter='Recovery.*'
	$(BIN)/lit --succinct --verbose --workers $(JOBS) --path $(SANITIZED)/bin test

# Starts from the cases of the IR tests, and keeps what it learns in $(SANITIZED)/corpus.
fuzz: sanitized
	mkdir -p $(SANITIZED)/corpus
	$(BIN)/python test/fuzz/seed.py $(SANITIZED)/corpus $(SANITIZED)/tokens.dict
	cd $(SANITIZED) && bin/tilewright-fuzz -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 \
	  -mutate_depth=2 -dict=tokens.dict $(ARGS) corpus

# The runtime needs no MLIR, so one command builds it under ThreadSanitizer.
test-races: .venv/sanitizer-requirements
	mkdir -p build
	clang++-22 -std=c++20 -O1 -g1 -fsanitize=thread -Iruntime runtime/*.cpp test/unit/RuntimeTest.cpp \
	  -lgtest_main -lgtest -o build/races
	TILEWRIGHT_THREADS=4 build/races --gtest_brief=1

lint: .venv/wheel .venv/lint-requirements
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/check-structure.py
	@echo clang-format; clang-format-22 --dry-run --Werror $(FORMATTED)
	@echo clang-tidy; printf '%s\n' $$(find $(BUILD) -name 'unity_*.cxx') \
	  $(filter-out %.h $(UNITED),$(CXX_SOURCES)) | \
	  xargs -n 1 -P $(JOBS) clang-tidy-22 --quiet --experimental-custom-checks -p $(BUILD)

# The build joins a folder's sources and precompiles MLIR's headers, which hides a missing include.
FILES ?= $(filter lib/%,$(CXX_SOURCES))
compile-alone: .venv/wheel
	@printf '%s\n' $(FILES) | xargs -n 1 -P $(JOBS) clang++-22 -fsyntax-only -std=c++20 -fno-exceptions \
	  -Ilib -Iinclude -Iruntime -isystem $(BUILD)/lib -isystem $$(llvm-config-22 --includedir) -x c++-header

format: .venv/lint-requirements
	$(BIN)/ruff format
	@clang-format-22 -i $(FORMATTED)

# The parts of docs/ that come from the code. test/docs.test checks them.
docs: .venv/wheel
	PATH=$(BUILD)/bin:$${LLVM_TOOLS:-/usr/lib/llvm-22/bin}:$$PATH $(BIN)/python scripts/update-docs.py

clean:
	rm -rf .venv build dist

# The files below record that a step is done.

.venv/created:
	scripts/system-packages.sh $(BUILD_PACKAGES) $(CROSS_PACKAGES)
	$(PYTHON) -m venv .venv
	$(PIP) 'scikit-build-core>=1.0'
	touch $@

.venv/wheel: .venv/created $(WHEEL_SOURCES)
	rm -f dist/tilewright-*.whl
	$(BIN)/pip wheel --verbose --no-deps --no-build-isolation --config-settings build-dir=$(BUILD) \
	  --wheel-dir dist .
	touch $@

.venv/installed: .venv/wheel
	$(PIP) --no-deps --force-reinstall dist/tilewright-*.whl
	$(PIP) dist/tilewright-*.whl numpy
	touch $@

.venv/test-requirements: requirements/test.txt .venv/created
	$(PIP) -r $<
	touch $@

.venv/wheels-requirements: requirements/wheels.txt .venv/created
	$(PIP) -r $<
	touch $@

$(MANYLINUX)/toolchain/created:
	@command -v micromamba >/dev/null || { echo 'Install micromamba, which fetches glibc 2.28.'; exit 1; }
	micromamba create --yes --quiet --no-deps --channel conda-forge --prefix $(CURDIR)/$(@D) \
	  $(foreach each,linux-64 linux-aarch64,sysroot_$(each)=2.28 kernel-headers_$(each)=4.18 \
	    libgcc-devel_$(each)=13.4 libstdcxx-devel_$(each)=13.4)
	touch $@

.PRECIOUS: $(MANYLINUX)/%/debian
$(MANYLINUX)/%/debian: | .venv/created
	scripts/unpack-packages.sh $* $@ libmlir-22-dev llvm-22-dev libpython3-dev libzstd-dev zlib1g-dev

# MLIR is for the tests of the export, whose code calls a library of it.
$(ARM)/root: | .venv/created
	scripts/unpack-packages.sh aarch64 $@ python3 libmlir-22-dev

$(ARM)/venv/created: requirements/test.txt | $(ARM)/root
	$(ON_ARM) $(ARM)/root/usr/bin/python3 -m venv --without-pip $(@D)
	$(ON_ARM) $(BIN)/pip --python $(@D)/bin/python install --quiet --no-compile --constraint $< \
	  triton numpy pytest pytest-xdist
	touch $@

.venv/conformance-requirements: .venv/test-requirements
	$(PIP) scipy
	touch $@

build/triton-tests:
	@command -v micromamba >/dev/null || \
	  { echo 'Install micromamba, or set TRITON_TESTS to python/test of Triton 3.6.0.'; exit 1; }
	micromamba create --yes --quiet --no-deps --channel conda-forge --prefix $(CURDIR)/$@.conda \
	  triton=3.6.0
	cp -r $$(find $@.conda/etc/conda/test-files -path '*/python/test' -print -quit) $@
	rm -rf $@.conda

.venv/lint-requirements: requirements/lint.txt .venv/created
	scripts/system-packages.sh $(LINT_PACKAGES)
	$(PIP) -r $<
	touch $@

.venv/sanitizer-requirements: .venv/created
	scripts/system-packages.sh $(SANITIZER_PACKAGES)
	touch $@

.PRECIOUS: build/triton-%/triton
build/triton-%/triton: | .venv/created
	$(PIP) --no-deps --target $(@D) triton==$*

# Without its dependencies, whose pins would replace our NumPy.
build/flaggems/flag_gems: | .venv/created
	$(PIP) --no-deps --target $(@D) flag_gems==5.0.2
