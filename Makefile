PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
READY := .venv/.synced

.PHONY: run test quick lint pytest format adapters live guard chaos bench soak pictures

run: $(READY)
	@$(BIN)/prime-tui $(ARGS)

# The linters run beside the tests, since mypy takes half a minute when its cache is cold.
test quick: $(READY)
	@$(MAKE) --no-print-directory -j2 lint pytest SELECT='$(SELECT)'

quick: SELECT = -m "not slow" -n 2

# Many tests start the command, which would compile it each time where Python is told to write no bytecode.
pytest: $(READY)
	$(BIN)/python -m compileall -q prime_tui
	$(BIN)/pytest -n auto $(SELECT) $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Tests the adapters against the real verifiers, Harbor and ARC toolkit. These are large, and two need Python 3.12.
ADAPTERS_PYTHON ?= 3.12
adapters: | $(UV)
	UV_PROJECT_ENVIRONMENT=.tools/adapters $(UV) sync --frozen --quiet --python $(ADAPTERS_PYTHON) --extra harbor --extra arc --extra oolong
	$(UV) venv --quiet --allow-existing --python $(ADAPTERS_PYTHON) .tools/verifiers
	$(UV) pip install --quiet --python .tools/verifiers --editable prime_tui/adapters/verifiers
	.tools/adapters/bin/mypy --cache-dir .tools/mypy --follow-untyped-imports prime_tui/adapters/harbor.py prime_tui/adapters/arc/skill/arc.py
	.tools/adapters/bin/mypy --cache-dir .tools/mypy --python-executable .tools/verifiers/bin/python --follow-untyped-imports prime_tui/adapters/verifiers/prime_tui_harness.py
	.tools/adapters/bin/pytest tests/adapters/test_*.py --timeout=900 $(ARGS)

# Talks to your configured model, or to MODEL=provider/id. A hosted model charges for it.
live: $(READY)
	$(BIN)/python -m tests.live $(MODEL)

# Scores the guard on labelled lessons. With MODEL=provider/id that model reviews them too, and may charge for it.
guard: $(READY)
	$(BIN)/python -m tests.harness.guard.score $(if $(MODEL),--model $(MODEL)) $(ARGS)

chaos: $(READY)
	$(BIN)/python -m tests.chaos $(ARGS)
	$(BIN)/python -m tests.file_chaos $(ARGS)

bench: $(READY)
	$(BIN)/python -m tests.bench $(ARGS)

soak: $(READY)
	$(BIN)/python -m tests.bench.soak $(ARGS)

# Follows the guide in the real app, and writes docs/pictures/.
pictures: $(READY)
	$(BIN)/python -m tests.pictures

$(READY): pyproject.toml uv.lock | $(UV)
	@echo "Installing the dependencies in .venv, which takes a moment." >&2
	$(UV) sync --frozen --quiet --compile-bytecode --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	@touch $@

$(UV):
	@$(PYTHON) .ci/get_uv.py $@
