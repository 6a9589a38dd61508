# make demo, make test and make bench each set up all that they need.

BUILD ?= build
VENV ?= .venv
PYTHON := $(VENV)/bin/python
CXX_FILES = $(shell find core cuda docs server tests -name '*.cpp' -o -name '*.hpp' -o -name '*.cu' -o -name '*.cuh')

PACKAGES := cmake g++ libabsl-dev libcli11-dev libfmt-dev libgmock-dev libgrpc++-dev libgtest-dev libhwy-dev \
  libjemalloc-dev libprotobuf-dev libsleef-dev libspdlog-dev libssl-dev libtbb-dev libxxhash-dev ninja-build \
  pkg-config prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc python3-venv

# Installs whichever of these packages are missing, or says how to.
define install_packages
	@command -v apt-get >/dev/null || { echo "No apt-get here, so assuming the equivalents of: $(1)"; exit 0; }; \
	missing=$$(for package in $(1); do \
	  dpkg-query -W -f='$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || printf '%s ' $$package; done); \
	[ -z "$$missing" ] && exit 0; \
	echo "Installing $$missing"; \
	sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	$$sudo apt-get update -qq && \
	$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing || \
	{ echo "Could not install them. Run this as root, then try again: apt-get install $$missing" >&2; exit 1; }
endef

.PHONY: demo test bench asan tsan fuzz wheel test-wheel test-docker lint format stubs packages server clean

demo: server $(VENV)/.demo
	$(PYTHON) -m gptape.examples.demo

test: server $(VENV)/.test
	cmake --build $(BUILD) --parallel $$(nproc)
	$(BUILD)/bin/gptape_tests --gtest_brief=1
	GPTAPE_EXAMPLE=$(BUILD)/bin/gptape_example $(PYTHON) -m pytest -q

bench: server $(VENV)/.test
	PYTHONPATH=tests $(PYTHON) -m bench $(ARGS)

# $(1) is the build's name, $(2) its compiler flags, $(3) its further options, and $(4) its targets.
define checked_build
	cmake -S . -B $(BUILD)-$(1) -G Ninja -DGPTAPE_TESTS=ON -DGPTAPE_CUDA=OFF -DCMAKE_BUILD_TYPE=None \
	  -DCMAKE_CXX_FLAGS='-O1 -g1 -fno-sanitize-recover=all $(2)' $(3)
	cmake --build $(BUILD)-$(1) --target $(4) --parallel $$(nproc)
endef
MEMORY_CHECKS := -fsanitize=address -fsanitize=undefined

asan: | packages
	$(call checked_build,asan,$(MEMORY_CHECKS),,gptape_tests)
	$(BUILD)-asan/bin/gptape_tests --gtest_brief=1

tsan: | packages
	$(call checked_build,tsan,-fsanitize=thread,,gptape_tests)
	setarch --addr-no-randomize $(BUILD)-tsan/bin/gptape_tests --gtest_brief=1 --gtest_filter='Threads.*' --gtest_repeat=20

FUZZ_CLANG ?= 22
FUZZ_SECONDS ?= 600
FUZZERS := text_fuzzer packed_fuzzer

fuzz: | packages
	$(call install_packages,clang-$(FUZZ_CLANG) libclang-rt-$(FUZZ_CLANG)-dev)
	$(call checked_build,fuzz,$(MEMORY_CHECKS) -fsanitize=fuzzer-no-link,-DGPTAPE_FUZZ=ON -DCMAKE_CXX_COMPILER=clang++-$(FUZZ_CLANG),$(FUZZERS))
	cd $(BUILD)-fuzz && mkdir -p $(FUZZERS) && printf '%s\n' $(FUZZERS) \
	  | xargs -P 2 -I NAME env bin/NAME NAME -max_total_time=$(FUZZ_SECONDS) -print_funcs=0 -dict=$(CURDIR)/tests/fuzz/words.dict

# A wheel with machine code for all GPUs, and with the server's libraries inside.
wheel: $(VENV)/.wheel
	rm -rf $(BUILD)-wheel/raw
	$(PYTHON) -m pip wheel -q --no-deps -w $(BUILD)-wheel/raw -C build-dir=$(BUILD)-wheel -C cmake.define.GPTAPE_ALL_GPUS=ON .
	PATH=$(abspath $(VENV))/bin:$$PATH auditwheel repair --strip -w dist $(BUILD)-wheel/raw/*.whl

test-wheel: wheel $(VENV)/.test
	$(PYTHON) -m pytest -q tests/packaging/test_wheel.py

test-docker: $(VENV)/.test
	$(call install_packages,buildah debootstrap)
	$(PYTHON) -m pytest -q tests/packaging/test_image.py

# Builds the server into the Python package, where an installed one has it.
server: $(BUILD)/build.ninja
	cmake --build $(BUILD) --target gptape-server --parallel $$(nproc)
	cmake --install $(BUILD) --component server --prefix client/gptape

$(BUILD)/build.ninja: | packages
	cmake -S . -B $(BUILD) -G Ninja -DGPTAPE_TESTS=ON $(CMAKE_ARGS)

packages:
	$(call install_packages,$(PACKAGES))

$(VENV)/.client: pyproject.toml | packages
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install -q 'pip>=25.1'
	$(PYTHON) -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"])' \
	  | xargs $(PYTHON) -m pip install -q
	echo '$(CURDIR)/client' > "$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/gptape.pth"
	ln -sf '$(CURDIR)/client/gptape/bin/gptape-server' $(VENV)/bin/
	printf '#!/bin/sh\nexec "%s" -P -m gptape "$$@"\n' '$(abspath $(PYTHON))' > $(VENV)/bin/gptape
	chmod +x $(VENV)/bin/gptape
	touch $@

$(VENV)/.demo $(VENV)/.test $(VENV)/.lint $(VENV)/.wheel: $(VENV)/.%: $(VENV)/.client
	$(PYTHON) -m pip install -q --group $*
	touch $@

# Fixed versions, since each formats and warns in its own way.
CLANG_FORMAT ?= clang-format-14
CLANG_TIDY ?= clang-tidy-22

lint: server $(VENV)/.lint
	$(call install_packages,$(CLANG_FORMAT) $(CLANG_TIDY))
	$(CLANG_FORMAT) --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	run-$(CLANG_TIDY) -p $(BUILD) -quiet -j $$(nproc) '^$(CURDIR)/(core|cuda|docs|server|tests)/.*\.cpp$$'

format: $(VENV)/.lint
	$(call install_packages,$(CLANG_FORMAT))
	$(CLANG_FORMAT) -i $(CXX_FILES)
	$(VENV)/bin/ruff format
	$(VENV)/bin/ruff check --fix

# The Python messages are kept in the repository, so that the client needs no protoc.
stubs: | packages
	protoc -I proto --python_out=client --pyi_out=client gptape/v1/gptape.proto

clean:
	rm -rf $(BUILD) $(BUILD)-* dist $(VENV) client/gptape/bin
