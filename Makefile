# Every target sets up .venv first, from the versions pinned in requirements.lock.
PYTHON ?= $(shell for name in python3.13 python3.12 python3.11 python3 python3.14; do \
	$$name -c 'import ensurepip, sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
READY := .venv/.ready
UV := $(BIN)/uv --quiet --system-certs

.PHONY: pipecat demo test test-slow proofs lint install benchmark lock docs wheels

demo: $(READY)
	$(BIN)/prober demo

# The tests fill the cores as it is, and a thread that spins while it waits takes one from them.
test test-slow: export OPENBLAS_NUM_THREADS = 1
test test-slow: export OMP_WAIT_POLICY = PASSIVE
# glibc would give each large array back to the system, and fault its pages in again.
test test-slow: export GLIBC_TUNABLES = glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=268435456
test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow and not realtime and not proof"

# Many of these wait for other processes, so a third one fills the cores.
test-slow: $(READY)
	$(BIN)/pytest -n 3 --dist worksteal -m "slow and not proof"
	$(BIN)/pytest -m "realtime and not proof"

proofs: $(READY)
	$(BIN)/pytest -m proof

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict prober
	$(BIN)/lint-imports --no-logo

benchmark: $(READY)
	$(BIN)/python benchmarks/speed.py

# The example has an environment of its own, since Pipecat asks for other versions than the pinned ones.
pipecat: .venv-pipecat/.ready
	.venv-pipecat/bin/python examples/pipecat/run.py $(OPTIONS)

.venv-pipecat/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-pipecat
	.venv-pipecat/bin/python -m pip install --quiet --no-compile -e ".[pipecat]"
	@touch $@

install: $(READY)

$(READY): requirements.lock pyproject.toml
	@test -n "$(PYTHON)" || { echo "Python 3.11 to 3.14 is needed, with its venv module (python3-venv on Debian and Ubuntu). Install it, or set PYTHON=/path/to/python."; exit 2; }
	@echo "Installing the pinned packages into .venv. This takes a minute or two, once."
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps --no-compile -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation -e .
	@touch $@

docs: $(READY)
	$(BIN)/python docs/generate.py

# Whether pip can install the prober without a compiler, on each system that the README names.
wheels: $(READY)
	@set -e; for target in x86_64-manylinux_2_28:3.11 x86_64-manylinux_2_28:3.14 aarch64-manylinux_2_28:3.13 \
		aarch64-apple-darwin:3.11 aarch64-apple-darwin:3.14 x86_64-apple-darwin:3.11 x86_64-apple-darwin:3.13; do \
		echo "Resolving wheels for $$target"; \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(UV) pip compile --only-binary :all: --constraint requirements.lock \
			--python-platform $${target%:*} --python-version $${target#*:} pyproject.toml >/dev/null; \
	done

lock: $(READY)
	$(UV) pip compile --upgrade --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements.lock
