PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
READY := .venv/.synced

.PHONY: run test quick lint pytest format live guard chaos bench soak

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

$(READY): pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --quiet --compile-bytecode --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	@touch $@

$(UV):
	@$(PYTHON) .ci/get_uv.py $@
