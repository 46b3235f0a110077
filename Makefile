# Pass flags with ARGS, as in: make train ARGS="--hours 2"
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
READY := .venv/.installed

PYTHON := >=3.11,<3.15

ifeq ($(shell uname -s),Darwin)
# Named in full, because an Intel Python also runs under Rosetta, and MLX has no build for it.
PYTHON := cpython-3.12-macos-aarch64-none
endif

# Trust what the system trusts, such as a company's proxy.
export UV_SYSTEM_CERTS ?= true

.PHONY: supported install demo data train train-mine eval chat serve bench test test-quick lint lock

install: $(READY)

demo: install
	$(BIN)/pagefault demo $(ARGS)
data: install
	$(BIN)/pagefault prepare $(ARGS)
train: install
	$(BIN)/pagefault tune $(ARGS)
train-mine: install
	$(BIN)/pagefault tune --mine $(ARGS)
eval: install
	$(BIN)/pagefault eval --everyday $(ARGS)
chat: install
	$(BIN)/pagefault chat $(ARGS)
serve: install
	$(BIN)/pagefault serve $(ARGS)
bench: install
	$(BIN)/pagefault bench $(or $(ARGS),recall)

test: install
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)
test-quick: install
	$(BIN)/pytest --numprocesses auto --dist worksteal tests/kernel tests/data_prep/imports $(ARGS)

# The checkout is the package, so tools that go by folder names see it through a link.
lint: install
	@mkdir -p build/src && ln -sfn ../.. build/src/pagefault
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tests/import_rules.py

lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml --output-file requirements.lock

supported:
ifeq ($(shell uname -s),Darwin)
	@test "$$(sysctl -n hw.optional.arm64 2>/dev/null)" = 1 \
		|| { echo "MLX needs Apple Silicon, and this Mac has an Intel processor."; exit 1; }
	@test "$$(sw_vers -productVersion | cut -d. -f1)" -ge 14 \
		|| { echo "MLX needs macOS 14 or later, and this is $$(sw_vers -productVersion)."; exit 1; }
	@test ! -x $(BIN)/python || test "$$($(BIN)/python -c 'import platform; print(platform.machine())')" = arm64 \
		|| { echo ".venv holds an Intel Python, which MLX cannot use. Delete it, and run make again."; exit 1; }
endif

$(READY): pyproject.toml requirements.lock | supported $(UV)
	test -x $(BIN)/python || $(UV) venv --quiet --python '$(PYTHON)' .venv
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --requirements requirements.lock --editable .
	@$(BIN)/python -m compileall -q cli kernel
	@touch $@

# Some systems ship Python without pip. The last resort is uv's own installer.
.tools/bin/uv:
	@echo "Installing uv into .tools"
	@python3 -m pip install --quiet --disable-pip-version-check --target .tools uv \
		|| (python3 -m venv .tools && .tools/bin/python -m pip install --quiet uv) \
		|| curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL=.tools/bin sh
	@test -x $@ || { echo "Could not install uv. Install it yourself, then run make again."; exit 1; }
