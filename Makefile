HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
include $(HERE)/scripts/ragsnap/make/flags.mk

PYTHON ?= python3
VENV := $(HERE)/.venv
SCRIPTS := $(HERE)/scripts
# -S keeps installed packages out of reach: the offline side needs none.
OFFLINE := $(PYTHON) -S
LIVE := $(VENV)/bin/python

loop: $(VENV)/live.txt ## Seed, snapshot, eval and diff (ALLOW_BLOCKED=1).
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call switch,STRICT,strict) $(call switch,ALLOW_BLOCKED,allow-blocked)
seed: $(VENV)/live.txt ## Import the corpus into Milvus.
	@$(LIVE) $(SCRIPTS)/seed.py $(FLAGS)
snapshot: $(VENV)/live.txt ## Record one fixture for each case.
	@$(LIVE) $(SCRIPTS)/gen_snapshots.py $(FLAGS)
eval: ## Check the cases against the fixtures, offline (STRICT=1).
	@$(OFFLINE) $(SCRIPTS)/eval_rag_retrieval.py $(FLAGS) $(call switch,STRICT,strict)
diff: ## The CI gate: compare with the baseline, offline.
	@$(OFFLINE) $(SCRIPTS)/diff_baseline.py $(FLAGS)
baseline-update: ## Accept the current results (NOTE='why').
	@$(OFFLINE) $(SCRIPTS)/diff_baseline.py --update $(FLAGS) $(call flag,NOTE,note)
why: ## Explain one case (CASE=id).
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,CASE,case)
report: ## Write an HTML page and JUnit XML.
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS)
compare: $(VENV)/live.txt ## Dense against hybrid, or WITH='key=value' against the current settings.
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS)
tune: $(VENV)/live.txt ## Search for better fusion settings.
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS)
import: ## Bring in cases or results (FROM=path, CORPUS=folder).
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,FROM,from) $(call flag,CORPUS,corpus)
export: ## Write TREC qrels and a run (TO=dir).
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,TO,to)
judge: ## Review unlabelled hits; merge the grades with FROM=file.
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,FROM,from) $(call flag,TO,to)

.PHONY: test lint reproduce bench
test: $(VENV)/dev.txt ## Run the tests.
	cd $(HERE) && .venv/bin/python -m pytest -q -n 2 --dist worksteal
lint: $(VENV)/dev.txt ## Run ruff and mypy.
	cd $(HERE) && .venv/bin/ruff check . && .venv/bin/ruff format --check . && .venv/bin/mypy
reproduce: $(VENV)/live.txt ## Check the published SciFact figures (DATA=BEIR folder).
	@$(LIVE) $(HERE)/benchmarks/reproduce.py $(call flag,DATA,data)
bench: $(VENV)/live.txt $(HERE)/.venv-bench/bench.txt ## Time ragsnap against the alternatives (DATA=folder).
	@$(LIVE) $(HERE)/benchmarks/bench.py $(call flag,DATA,data) $(call flag,ARGS,only)

# An environment holds a copy of each list of pins that it was built from.
define install
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ragsnap needs Python 3.11 or newer: set PYTHON.")'
	@echo "Installing $< into $(@D). This happens once."
	@test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $< $(1)
	@cp $< $@
endef
$(VENV)/live.txt: $(HERE)/requirements/live.txt
	$(call install,--editable $(HERE))
$(VENV)/dev.txt: $(HERE)/requirements/dev.txt $(VENV)/live.txt
	$(call install)
$(HERE)/.venv-bench/bench.txt: $(HERE)/requirements/bench.txt
	$(call install)
