PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test lint benchmark

setup: $(READY)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

# durable-rules calls a function that Python 3.13 removed. Its replacement exists in every Python version.
$(READY): pyproject.toml | .venv/pyvenv.cfg
	CPPFLAGS="$(CPPFLAGS) -DPyEval_CallObject=PyObject_CallObject" $(BIN)/python -m pip install --quiet --editable '.[dev,rete]'
	$(BIN)/python -m compileall -q engine
	touch $@

demo: setup
	$(BIN)/tilerules explain tile shape=4,3,5 multiples=2,8,30 dtype=fp16
	@echo
	$(BIN)/tilerules whatif deepseek-v3 --platform 950PR_9589 --set mla_prolog.split_m_min_tokens=4096
	@echo
	@echo "A fit to simulated timings, in which split_m is faster above 3,000 tokens. No Ascend device was used."
	$(BIN)/python -m tests.support.simulated_timings /dev/stdout | $(BIN)/tilerules tune mla_prolog - --param split_m_min_tokens

test: setup
	$(BIN)/pytest -q --numprocesses auto --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: setup
	$(BIN)/python -m pip install --quiet --editable '.[benchmark]'
	$(BIN)/python tools/benchmark.py
	if [ -d ../shared/timings ]; then $(BIN)/python tools/benchmark_tune.py ../shared/timings; fi
