RAGSNAP ?= ragsnap

##@ Every day
loop: ## Seed, snapshot, eval and diff (ALLOW_BLOCKED=1).
	@$(RAGSNAP) $@ $(FLAGS) $(STRICT_FLAG) $(BLOCKED_FLAG) $(BASE_FLAG) $(VERBOSE_FLAG)
diff: ## The CI gate: compare with the baseline (BASE=origin/main).
	@$(RAGSNAP) $@ $(FLAGS) $(BASE_FLAG) $(VERBOSE_FLAG)
review: ## Decide on each failing or outdated case, one key each.
	@$(RAGSNAP) $@ $(FLAGS) $(BASE_FLAG)
baseline-update: ## Accept the current results, or those of CASE='a b' (NOTE='the reason').
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,NOTE,note) $(call flag,CASE,make-cases) $(BASE_FLAG)
ci: ## A pull request's whole job, or main's with ARGS=--refresh.
	@$(RAGSNAP) $@ $(FLAGS) $(BASE_FLAG) $(VERBOSE_FLAG) $(BLOCKED_FLAG)

##@ The loop's steps
seed: ## Import the corpus into Milvus.
	@$(RAGSNAP) $@ $(FLAGS)
snapshot: ## Record one fixture for each case, or prove the committed ones (CHECK=1).
	@$(RAGSNAP) $@ $(FLAGS) $(call switch,CHECK,check) $(VERBOSE_FLAG)
eval: ## Check the cases against the fixtures (STRICT=1).
	@$(RAGSNAP) $@ $(FLAGS) $(STRICT_FLAG) $(VERBOSE_FLAG)

##@ Find out why
why: ## Explain one case (CASE=id).
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,CASE,case) $(BASE_FLAG)
blame: ## Find which change caused each loss (BASE=ref, CASE=id).
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,CASE,case) $(BASE_FLAG)
report: ## Write an HTML page and JUnit XML (BASE=ref).
	@$(RAGSNAP) $@ $(FLAGS) $(BASE_FLAG)
search: ## Run one query (QUERY='text').
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,QUERY,query)

##@ Build the golden set
draft: ## Draft cases from the documents (CORPUS=folder).
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,CORPUS,corpus)
import: ## Bring in cases, queries or results (FROM=path, CORPUS=folder).
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,FROM,from) $(call flag,CORPUS,corpus)
judge: ## Grade hits and review drafts in a spreadsheet; merge it with FROM=file.
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,FROM,from) $(call flag,TO,to)
relabel: ## Move labels to where their documents went.
	@$(RAGSNAP) $@ $(FLAGS)
strength: ## Try faults, to see whether the cases would notice them.
	@$(RAGSNAP) $@ $(FLAGS)
export: ## Write TREC qrels and a run (TO=dir).
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,TO,to)

##@ Try other settings
compare: ## Dense against hybrid, or WITH='key=value' against the current settings.
	@$(RAGSNAP) $@ $(FLAGS)
tune: ## Search for better settings (TRY='key=a,b').
	@$(RAGSNAP) $@ $(FLAGS) $(call flag,TRY,make-try)
