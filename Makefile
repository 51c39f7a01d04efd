HERE := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
include $(HERE)/scripts/ragsnap/make/flags.mk

PYTHON ?= python3
VENV := $(HERE)/.venv
SCRIPTS := $(HERE)/scripts
# -S keeps installed packages out of reach: the offline side needs none.
OFFLINE := $(PYTHON) -S
LIVE := $(VENV)/bin/python
# import and judge need a few small packages, which the live environment has too.
SMALL := $(VENV)/$(if $(wildcard $(VENV)/live.txt),live,small).txt

##@ Every day
loop: $(VENV)/live.txt ## Seed, snapshot, eval and diff (ALLOW_BLOCKED=1).
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS) $(STRICT_FLAG) $(BLOCKED_FLAG) $(BASE_FLAG) $(VERBOSE_FLAG)
diff: ## The CI gate: compare with the baseline (BASE=origin/main).
	@$(OFFLINE) $(SCRIPTS)/diff_baseline.py $(FLAGS) $(BASE_FLAG) $(VERBOSE_FLAG)
review: ## Decide on each failing or outdated case, one key each.
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS) $(BASE_FLAG)
baseline-update: ## Accept the current results, or those of CASE='a b' (NOTE='the reason').
	@$(OFFLINE) $(SCRIPTS)/diff_baseline.py --update $(FLAGS) $(call flag,NOTE,note) $(call flag,CASE,make-cases) $(BASE_FLAG)
ci: $(VENV)/live.txt ## A pull request's whole job, or main's with ARGS=--refresh.
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS) $(BASE_FLAG) $(VERBOSE_FLAG) $(BLOCKED_FLAG)

##@ The loop's steps
seed: $(VENV)/live.txt ## Import the corpus into Milvus.
	@$(LIVE) $(SCRIPTS)/seed.py $(FLAGS)
snapshot: $(VENV)/live.txt ## Record one fixture for each case, or prove the committed ones (CHECK=1).
	@$(LIVE) $(SCRIPTS)/gen_snapshots.py $(FLAGS) $(call switch,CHECK,check) $(VERBOSE_FLAG)
eval: ## Check the cases against the fixtures (STRICT=1).
	@$(OFFLINE) $(SCRIPTS)/eval_rag_retrieval.py $(FLAGS) $(STRICT_FLAG) $(VERBOSE_FLAG)

##@ Find out why
why: ## Explain one case (CASE=id).
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,CASE,case) $(BASE_FLAG)
blame: $(VENV)/live.txt ## Find which change caused each loss (BASE=ref, CASE=id).
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,CASE,case) $(BASE_FLAG)
report: ## Write an HTML page and JUnit XML (BASE=ref).
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS) $(BASE_FLAG)
search: $(VENV)/live.txt ## Run one query (QUERY='text').
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,QUERY,query)

##@ Build the golden set
draft: $(VENV)/live.txt ## Draft cases from the documents (CORPUS=folder).
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,CORPUS,corpus)
import: $(SMALL) ## Bring in cases, queries or results (FROM=path, CORPUS=folder).
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,FROM,from) $(call flag,CORPUS,corpus)
judge: $(SMALL) ## Grade hits and review drafts in a spreadsheet; merge it with FROM=file.
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,FROM,from) $(call flag,TO,to)
relabel: ## Move labels to where their documents went.
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS)
strength: $(VENV)/live.txt ## Try faults, to see whether the cases would notice them.
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS)
export: ## Write TREC qrels and a run (TO=dir).
	@$(OFFLINE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,TO,to)

##@ Try other settings
compare: $(VENV)/live.txt ## Dense against hybrid, or WITH='key=value' against the current settings.
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS)
tune: $(VENV)/live.txt ## Search for better settings (TRY='key=a,b').
	@$(LIVE) $(SCRIPTS)/run.py $@ $(FLAGS) $(call flag,TRY,make-try)

.PHONY: test test-fast test-torch lint reproduce bench
FAST_TESTS := tests/base tests/suite tests/gate tests/render tests/test_layers.py tests/test_docs.py
# Where Python is told to keep no bytecode, each of the tests' many processes would compile the source anew.
COMPILE := $(LIVE) -m compileall -q $(SCRIPTS)/ragsnap
##@ Work on ragsnap
test: $(VENV)/dev.txt ## Run the tests.
	@$(COMPILE)
	cd $(HERE) && .venv/bin/python -m pytest -q -n 2 --dist worksteal
test-fast: $(VENV)/dev.txt ## Run the quick tests, which need no model, Milvus or browser.
	@$(COMPILE)
	cd $(HERE) && .venv/bin/python -m pytest -q -n 2 --dist worksteal -m 'not live' $(FAST_TESTS)
test-torch: $(HERE)/.venv-torch/torch.txt ## Run the tests that need PyTorch, in an environment of their own.
	cd $(HERE) && .venv-torch/bin/python -m pytest -q tests/torch_extra
lint: $(VENV)/dev.txt ## Run ruff and mypy.
	cd $(HERE) && .venv/bin/ruff check . && .venv/bin/ruff format --check . && .venv/bin/mypy
reproduce: $(VENV)/live.txt ## Check the published SciFact figures (DATA=BEIR folder).
	@$(LIVE) $(HERE)/benchmarks/reproduce.py $(call flag,DATA,data)
# Only these rows need the alternatives.
bench: $(VENV)/live.txt $(if $(filter small large runbooks scifact,$(or $(RAGSNAP_ARGS),small)),$(HERE)/.venv-bench/bench.txt) ## Time ragsnap (DATA=folder, ARGS=quick).
	@$(LIVE) $(HERE)/benchmarks/bench.py $(call flag,DATA,data) $(call flag,ARGS,only)

# An environment holds a copy of each list of pins that it was built from.
define install
	@echo "Installing $< into $(@D). This happens once."
	@$(PYTHON) $(HERE)/requirements/install.py $(@D) --requirement $< $(1)
	@cp $< $@
endef
$(VENV)/live.txt: $(HERE)/requirements/live.txt
	$(call install,--editable $(HERE))
$(VENV)/small.txt: $(HERE)/requirements/small.txt
	$(call install)
$(VENV)/dev.txt: $(HERE)/requirements/dev.txt $(VENV)/live.txt
	$(call install)
# An environment of its own, since its pins lower one of the others.
$(HERE)/.venv-torch/dev.txt: $(HERE)/requirements/dev.txt $(HERE)/requirements/live.txt
	$(call install)
$(HERE)/.venv-torch/torch.txt: $(HERE)/requirements/torch.txt $(HERE)/.venv-torch/dev.txt
	$(call install)
$(HERE)/.venv-bench/bench.txt: $(HERE)/requirements/bench.txt
	$(call install)
