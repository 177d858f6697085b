# Entry points. Each target installs the Debian and PyPI packages that it needs.

PREFIX = $(HOME)/.local
# The files and directories that `lint`, `lint-cpp`, `lint-python` and `format` cover.
FILES = .ci benchmarks examples include packaging python src tests
FUZZ = -seed=1 -runs=20000 -max_total_time=30

BUILD_PACKAGES = $(shell cat packaging/debian-build-packages.txt)
DEMO_PACKAGES = python3-cffi
LINT_PACKAGES = clang-format-22 clang-tidy-22 libgmock-dev libgtest-dev python3-dev
# The tests check that the build rejects the distribution's own g++ and cmake.
TEST_PACKAGES = $(DEMO_PACKAGES) chromium clang-22 cmake g++ gdb libc6-dev-i386 libclang-rt-22-dev libdebuginfod1 \
  libgmock-dev libgtest-dev libjemalloc2 libtcmalloc-minimal4 ocl-icd-opencl-dev pocl-opencl-icd python3-dbg python3-dev python3-venv zlib1g-dev zsh
HEAVY_TEST_PACKAGES = git mmdebstrap $(if $(shell command -v mvn),,default-jdk-headless maven)
SANITIZED_TESTS = bugs supervisor bad_input hunt deadlocks endings inspect contracts formats settings gpu

# If `make toolchain` has run, its programs take precedence, and test programs load its libstdc++.
TOOLCHAIN_DIRECTORY = $(CURDIR)/build/toolchain
export PATH := $(TOOLCHAIN_DIRECTORY)/bin:$(PATH)
TEST_ENVIRONMENT = $(addprefix LD_RUN_PATH=,$(wildcard $(TOOLCHAIN_DIRECTORY)/conda/lib))

PYTHON = python$(shell cat .python-version)
TOOLS_BIN = build/tools/bin
PYTEST = $(TEST_ENVIRONMENT) $(TOOLS_BIN)/pytest -q
# Many tests wait for a timeout, so there is one more worker than processors.
PARALLEL_PYTEST = $(PYTEST) -n $(shell expr $$(nproc) + 1) --maxprocesses 4
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

# $(call find_files,PATTERNS): the files under FILES that match PATTERNS, such as %.py.
find_files = $(filter $(1),$(shell find $(FILES) -type f))
NATIVE_FILES = $(call find_files,%.c %.cpp %.h)
PYTHON_FILES = $(call find_files,%.py)

# $(call install_packages,NAMES): installs those Debian packages that are missing.
define install_packages
@missing=$$(for name in $(1); do dpkg -s $$name 2>/dev/null | grep -q '^Status: install ok' || echo $$name; done); \
if [ -n "$$missing" ]; then \
  $(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y $$missing; \
fi
endef

# $(call configure_preset,PRESET)
configure_preset = cmake --preset $(1) --log-level=WARNING >/dev/null

# $(call build_preset,PRESET,BUILD_OPTIONS)
define build_preset
$(call configure_preset,$(1))
cmake --build --preset $(1) $(2)
endef

.PHONY: build check-toolchain toolchain packages install demo deb wheel tools benchmark
.PHONY: test test-build debug-agent-build sanitize-build test-unit test-e2e test-sanitized test-heavy test-gpu fuzz
.PHONY: lint lint-cpp lint-python format
.NOTPARALLEL:

build: check-toolchain packages
	$(call build_preset,release)

check-toolchain:
	@cmake/check_toolchain.sh

toolchain:
	$(call install_packages,ca-certificates python3-venv)
	rm -rf build/toolchain
	/usr/bin/python3 -m venv build/toolchain/installer
	build/toolchain/installer/bin/pip install --quiet --constraint tests/requirements.txt py-rattler
	build/toolchain/installer/bin/python packaging/conda_toolchain.py build/toolchain

packages:
	$(call install_packages,$(BUILD_PACKAGES))

install: build
	cmake --install build/release --prefix $(PREFIX)

demo: build
	$(call install_packages,$(DEMO_PACKAGES))
	build/release/bin/whofreed run --error-exitcode 0 -- /usr/bin/python3 examples/dangling_field.py

deb: build
	$(call install_packages,dpkg-dev file)
	cpack --config build/release/CPackConfig.cmake -B build/release/deb
	mkdir -p dist && cp build/release/deb/*.deb dist/

wheel: packages tools
	$(TOOLS_BIN)/python packaging/portable_wheel.py

tools: build/tools/requirements.txt

build/tools/requirements.txt: tests/requirements.txt .python-version
	@$(PYTHON) -c '' 2>/dev/null || { echo 'The tests and linters need $(PYTHON): `make toolchain` installs it.' >&2; exit 1; }
	$(PYTHON) -m venv --clear build/tools
	$(TOOLS_BIN)/pip install --quiet --disable-pip-version-check --requirement $<
	cp $< $@

test: check-toolchain lint test-unit test-sanitized fuzz test-e2e

test-build: check-toolchain packages tools
	$(call install_packages,$(TEST_PACKAGES))
	$(call build_preset,test)

debug-agent-build: test-build
	$(call build_preset,dev,--target src/agent/all agent-unit-tests)

sanitize-build: debug-agent-build
	$(call build_preset,sanitize)

test-unit: test-build debug-agent-build
	build/test/bin/unit-tests --gtest_brief=1
	build/dev/bin/agent-unit-tests --gtest_brief=1

test-e2e: test-build
	$(PARALLEL_PYTEST)

# Runs the supervisor under ASan and UBSan, and the agent with assertions. By default ASan disables core dumps
# for its child processes.
test-sanitized: sanitize-build
	build/sanitize/bin/unit-tests --gtest_brief=1
	ASAN_OPTIONS=disable_coredump=0 WHOFREED=build/sanitize/bin/whofreed \
	  $(PARALLEL_PYTEST) $(SANITIZED_TESTS:%=tests/e2e/test_%.py)

fuzz: sanitize-build
	PYTHONPATH=tests $(TOOLS_BIN)/python tests/fuzz/seeds.py build/sanitize/corpus
	cd build/sanitize && bin/fuzz-readers -verbosity=0 -print_funcs=0 -timeout=20 $(FUZZ) corpus

test-heavy: test-build
	$(call install_packages,$(HEAVY_TEST_PACKAGES))
	$(PYTEST) tests/heavy

# Needs an NVIDIA GPU and its driver.
test-gpu: test-build
	$(PYTEST) tests/gpu

lint: lint-python lint-cpp

lint-python: tools
	@echo $(PYTHON_FILES) | xargs --no-run-if-empty $(TOOLS_BIN)/ruff check
	@echo $(PYTHON_FILES) | xargs --no-run-if-empty $(TOOLS_BIN)/ruff format --check
	$(TOOLS_BIN)/mypy

lint-cpp: check-toolchain packages tools
	$(call install_packages,$(LINT_PACKAGES))
	@echo $(NATIVE_FILES) | xargs --no-run-if-empty clang-format-22 --dry-run --Werror
	$(call configure_preset,dev)
	@$(TOOLS_BIN)/python .ci/run_clang_tidy.py $(call find_files,%.cpp)

format: tools
	$(call install_packages,clang-format-22)
	@echo $(NATIVE_FILES) | xargs --no-run-if-empty clang-format-22 -i
	@echo $(PYTHON_FILES) | xargs --no-run-if-empty $(TOOLS_BIN)/ruff format

benchmark: build tools
	$(call install_packages,valgrind time)
	$(TEST_ENVIRONMENT) $(TOOLS_BIN)/python benchmarks/compare.py
	$(TEST_ENVIRONMENT) $(TOOLS_BIN)/python benchmarks/scaling.py
