# Every target sets up .venv first, from the versions pinned in requirements.lock.
PYTHON ?= $(shell for name in python3.13 python3.12 python3.11 python3 python3.14; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
READY := .venv/.ready

.PHONY: pipecat demo test proofs lint install benchmark lock

demo: $(READY)
	$(BIN)/prober demo

# The tests fill the cores as it is, and a thread that spins while it waits takes one from them.
# They all run at the priority of the prober's worker, which they would otherwise starve.
test: export OPENBLAS_NUM_THREADS = 1
test: export OMP_WAIT_POLICY = PASSIVE
test: $(READY)
	nice -n 19 $(BIN)/pytest -n 3 --dist worksteal -m "not realtime and not proof"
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
	@test -n "$(PYTHON)" || { echo "Python 3.11 or newer is needed. Install it, or set PYTHON=/path/to/python."; exit 2; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps --no-compile -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation -e .
	@touch $@

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements.lock
