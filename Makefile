# Each target sets itself up: see scripts/environment.py. ARGS goes to the target's command, as in
#   make ladder ARGS="--quick 1-10"
#   make test ARGS=tests/cli
PYTHON ?= python3
with := "$(PYTHON)" scripts/environment.py

.DEFAULT_GOAL := help
.PHONY: ladder test record figures estimates sanitize lab notebooks links book lint help

ladder: ## Build, check and time every rung, and draw the figures into runs/
	@$(with) base -m ladder run $(ARGS)

test: ## Run the tests. Those that need a GPU are skipped where there is none
	@$(with) test -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

record: ## Replace the shipped record with this GPU's
	@$(with) base -m ladder run --ship $(ARGS)

figures: ## Redraw figures/, and the tables of README.md and docs/results.md, from that record
	@$(with) base -m ladder figures --out figures
	@$(with) base scripts/pages.py

estimates: ## Hold the estimate to every kept time, and redraw its plot in the manual
	@$(with) base scripts/estimates.py $(ARGS)

sanitize: ## Run compute-sanitizer's memcheck, racecheck and synccheck over the CUDA rungs and the library
	@$(with) base -m ladder sanitize $(ARGS)

lab: ## Open the chapters in JupyterLab
	@$(with) notebooks,lab -m jupyterlab --ServerApp.root_dir=. --LabApp.app_settings_dir=docs/lab \
		--LabApp.default_url=/lab/tree/notebooks/1_fp32/00_start.ipynb $(ARGS)

notebooks: ## Execute every chapter into runs/notebooks/
	@$(with) notebooks -m ladder.course._runner $(ARGS)

links: ## Link each chapter's first use of a term to the glossary
	@"$(PYTHON)" scripts/glossary.py

book: ## Build the chapters and the manual into a site, runs/book/index.html
	@$(with) book -m sphinx -W --keep-going -q -b html -c docs/book . runs/book $(ARGS)

lint: ## Check the style of Python, notebooks and CUDA, and Python's types
	@$(with) lint -m ruff check .
	@$(with) lint -m ruff format --check .
	@$(with) lint -c 'import clang_format; clang_format.clang_format()' --dry-run --Werror \
		$$(find csrc -name '*.cu' -o -name '*.cuh' -o -name '*.cpp' -o -name '*.h')
	@$(with) lint,test,notebooks -m mypy

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile
