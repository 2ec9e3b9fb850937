# A thin front for CMake. Each configuration has a folder of its own under $(BUILD).
#
#   make                              the static and the shared library
#   make demo [FILE=path]             compress a file with examples/pgzip
#   make test                         the tests and the race search
#   make test-asan, test-tsan         the tests under ASan with UBSan, and under TSan
#   make test-posix                   the tests on the portable backend
#   make explore [SECONDS=n]          the race search on fresh seeds, for a minute unless told
#   make mutants [FAULTS='a b']       plant faults, to show that the search finds them
#   make bench [ROW=a,b] [PASSES=n]   time Weft beside its peers
#   make lint, format, clean
#
# All but `make` and `make clean` first install the Debian packages that they need and that are
# missing. WEFT_NO_INSTALL=1 prevents that.

BUILD := build
JOBS := $(shell getconf _NPROCESSORS_ONLN)

BUILD_PACKAGES := gcc libc6-dev cmake
DEMO_PACKAGES := $(BUILD_PACKAGES) zlib1g-dev
TEST_PACKAGES := $(DEMO_PACKAGES) check pkgconf g++ python3 poppler-utils libjansson-dev graphviz locales
FORMAT_PACKAGES := git clang-format
PEER_HEADERS := libglib2.0-dev libuv1-dev libpthreadpool-dev libomp-dev
LINT_PACKAGES := $(TEST_PACKAGES) $(FORMAT_PACKAGES) $(PEER_HEADERS) clang-tidy mypy shellcheck

TEST_OPTIONS := -DWEFT_BUILD_OBSERVE=ON -DWEFT_BUILD_TESTS=ON -DWEFT_BUILD_EXAMPLES=ON -DWEFT_WERROR=ON

# The simulator behind the race search runs only on x86-64 Linux.
SEARCH_OPTION := -DWEFT_BUILD_SEARCH=$(if $(filter Linux-x86_64,$(shell uname -sm | tr ' ' -)),ON,OFF)

# gcc 12's sanitizers crash at random on kernels with more than 28 bits of address randomisation.
FIXED_ADDRESSES := setarch -R

# FILE reaches the script through the environment, so that neither make nor a shell reads it.
export WEFT_DEMO_FILE := $(value FILE)
unexport FILE
MAKEOVERRIDES :=
MAKEFLAGS += --no-print-directory

# $(call configure,folder,options) and $(call build,folder,options)
configure = cmake -S . -B $(BUILD)/$(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF $(2)
build = $(configure) && cmake --build $(BUILD)/$(1) --parallel $(JOBS)
ctest = ctest --test-dir $(BUILD)/$(1) --parallel $(JOBS) --output-on-failure --no-tests=error

.PHONY: library demo test test-asan test-tsan test-posix test-packages bench lint format clean
.PHONY: explore mutants

library:
	$(call build,library)

demo:
	@scripts/need-packages $(DEMO_PACKAGES)
	@echo "Building $(BUILD)/demo/examples/pgzip"
	@$(call build,demo,-DWEFT_BUILD_EXAMPLES=ON >/dev/null) --target pgzip >/dev/null
	@PGZIP=$(BUILD)/demo/examples/pgzip scripts/demo "$$WEFT_DEMO_FILE"

test-packages:
	@scripts/need-packages $(TEST_PACKAGES)

test: test-packages
	$(call build,test,$(TEST_OPTIONS) $(SEARCH_OPTION))
	$(call ctest,test)

test-asan: SANITIZERS := address,undefined
test-tsan: SANITIZERS := thread
test-asan test-tsan: test-%: test-packages
	$(call build,$*,$(TEST_OPTIONS) -DWEFT_SANITIZE=$(SANITIZERS))
	$(FIXED_ADDRESSES) $(call ctest,$*)

test-posix: test-packages
	$(call build,posix,$(TEST_OPTIONS) -DWEFT_BACKEND=posix)
	$(call ctest,posix)

explore:
	@scripts/need-packages $(BUILD_PACKAGES)
	$(call build,search,-DWEFT_BUILD_SEARCH=ON) --target weft_search
	$(BUILD)/search/tests/search/weft_search --jobs 2 --explore '$(or $(SECONDS),60)'

mutants:
	@scripts/need-packages $(BUILD_PACKAGES) python3
	@tests/mutants/run --build $(BUILD)/mutants $(foreach name,$(FAULTS),'$(name)')

bench:
	@bench/run $(if $(ROW),--row '$(ROW)') $(if $(PASSES),--passes '$(PASSES)')

lint: LINT_OPTIONS := $(TEST_OPTIONS) -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
lint:
	@scripts/need-packages $(LINT_PACKAGES)
	@$(call configure,lint-linux,$(LINT_OPTIONS) $(SEARCH_OPTION)) >/dev/null
	@$(call configure,lint-posix,$(LINT_OPTIONS) -DWEFT_BACKEND=posix) >/dev/null
	@scripts/lint $(BUILD)/lint-linux $(BUILD)/lint-posix

format:
	@scripts/need-packages $(FORMAT_PACKAGES)
	git ls-files -z '*.[ch]' '*.[ch]pp' | xargs -0 clang-format -i

clean:
	rm -rf $(BUILD)
