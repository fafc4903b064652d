PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)
AT_THE_BOUNDS := tests/envs/adapters tests/envs/test_wrappers.py tests/envs/render \
	tests/envs/core/test_jit.py tests/envs/text/test_reading.py tests/agents/search tests/envs/fox_games/test_variant_files.py tests/agents/networks/test_onnx.py tests/app/test_cli.py \
	tests/app/test_server.py tests/app/test_terminal.py tests/training/sb3/test_vec_env.py tests/training/algorithms/test_self_play.py::test_it_learns_predicts_saves_and_loads_from_an_id \
	tests/training/runs/test_recipes.py tests/training/runs/test_training.py tests/released \
	tests/training/workers/test_on_ray.py::test_a_tournament_is_the_same_here_in_processes_and_on_ray

.PHONY: demo hounds test test-slow test-firefox test-examples test-oldest proof lint check-install notebook images results bench

demo: $(VENV)/.ready
	$(BIN)/marblegym train solitaire --out $(DEMO)
	$(BIN)/marblegym eval $(DEMO) --show --gif $(DEMO)/game.gif

hounds: $(VENV)/.ready
	$(BIN)/marblegym train hounds-zero --out $(DEMO)
	$(BIN)/marblegym exploit $(DEMO) --side geese

test: $(VENV)/.ready
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: $(VENV)/.ready
	$(BIN)/pytest -n 2 --dist loadfile -m slow

test-firefox: $(VENV)/.ready
	FIREFOX=$$(command -v firefox-esr || command -v firefox || echo missing) $(BIN)/pytest -n 2 --dist loadfile -m 'not chromium' tests/app/browser

test-examples: .venv-examples/.ready
	.venv-examples/bin/pytest -n 2 -m libraries tests/test_examples.py tests/training/exports/test_datasets.py

# The tests that lean most on each dependency. This Numba gets its own cache, or the two would evict each other.
test-oldest: .venv-oldest/.ready
	NUMBA_CACHE_DIR=$(abspath .venv-oldest/kernels) .venv-oldest/bin/pytest -n 2 --dist loadfile -m '' $(AT_THE_BOUNDS)

# Walks the geese's whole strategy against every fox, by the slow reference rules.
proof: $(VENV)/.ready
	$(BIN)/pytest -m slow tests/agents/fox_and_geese/test_strategy.py -k standard_start

# mypy cannot follow the package-dir mapping, so it checks a copy laid out as installed.
lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R app build/typed/marblegym && cp -R envs agents training configs build/typed/marblegym
	cd build/typed && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p marblegym

check-install: $(VENV)/.ready
	.ci/check-install

results: $(VENV)/.ready
	$(BIN)/python docs/make_results.py
	$(BIN)/python docs/make_blunder_plot.py

notebook: $(VENV)/.ready
	$(BIN)/jupytext --to ipynb --update-metadata '{"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}' examples/tutorial.py

images: $(VENV)/.ready
	$(BIN)/python docs/make_images.py

$(VENV)/.ready: requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# Installing marblegym beside the pins shows that its own requirements admit them.
.venv-examples/.ready .venv-oldest/.ready: .venv-%/.ready: requirements-%.txt pyproject.toml
	$(PYTHON) -m venv --clear .venv-$*
	.venv-$*/bin/pip install --quiet --no-compile -r $< --editable .
	touch $@

bench: .venv-bench/.ready
	.venv-bench/bin/python benchmarks/same_game.py --recipe hounds-klent
	.venv-bench/bin/python benchmarks/peers.py
	.venv-bench/bin/python benchmarks/tree_search.py
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/scaling.py build/scaling.png
	$(BIN)/python benchmarks/search.py
	$(BIN)/python benchmarks/oracle.py
	$(BIN)/python benchmarks/replies.py
	$(BIN)/python benchmarks/solving.py tables
	$(BIN)/python benchmarks/training_time.py

# The peers get their own environment, with the same versions of everything that we share.
.venv-bench/.ready: $(VENV)/.ready
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --upgrade 'pip>=25.1'
	.venv-bench/bin/pip install --quiet -c requirements-dev.txt --editable '.[train]' --group bench
	touch $@
