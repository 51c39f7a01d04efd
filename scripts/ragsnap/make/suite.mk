RAGSNAP ?= ragsnap

loop: ## Seed, snapshot, eval and diff (ALLOW_BLOCKED=1).
	@$(RAGSNAP) $@ $(FLAGS) $(call switch,STRICT,strict) $(call switch,ALLOW_BLOCKED,allow-blocked)
seed: ## Import the corpus into Milvus.
snapshot: ## Record one fixture for each case.
eval: ## Check the cases against the fixtures (STRICT=1).
	@$(RAGSNAP) $@ $(FLAGS) $(call switch,STRICT,strict)
diff: ## The CI gate: compare with the baseline.
baseline-update: ## Accept the current results (NOTE='why').
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,NOTE,note)
why: ## Explain one case (CASE=id).
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,CASE,case)
report: ## Write an HTML page and JUnit XML.
compare: ## Dense against hybrid, or WITH='key=value' against the current settings.
tune: ## Search for better fusion settings.
import: ## Bring in cases or results (FROM=path, CORPUS=folder).
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,FROM,from) $(call flag,CORPUS,corpus)
export: ## Write TREC qrels and a run (TO=dir).
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,TO,to)
judge: ## Review unlabelled hits; merge the grades with FROM=file.
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,FROM,from) $(call flag,TO,to)

seed snapshot diff report compare tune:
	@$(RAGSNAP) $@ $(FLAGS)
