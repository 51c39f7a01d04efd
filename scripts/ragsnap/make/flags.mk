# Turns Make variables into flags. Each value travels in the environment, because one that is
# pasted into a recipe would have its backticks run and its dollars expanded.
.NOTPARALLEL:
.DEFAULT_GOAL := help
# Lets a message name its remedy as a make command.
export RAGSNAP_MAKEFILE := $(firstword $(MAKEFILE_LIST))

define pass_untouched
ifneq ($$(origin $(1)),undefined)
override $(1) := $$(value $(1))
export RAGSNAP_$(1) := $$($(1))
endif
endef
$(foreach name,SUITE SEARCH_MODE KB_SCOPE NOTE WITH ARGS CASE FROM TO CORPUS DATA QUERY BASE TRY,$(eval $(call pass_untouched,$(name))))

flag = $(if $(RAGSNAP_$(1)),--$(2)="$$RAGSNAP_$(1)")
switch = $(if $(filter-out 0 no false,$(value $(1))),--$(2))
# An empty KB_SCOPE is passed too: it lifts the scope of the settings file.
scope_flag = $(if $(filter undefined,$(origin KB_SCOPE)),,--kb-scope="$$RAGSNAP_KB_SCOPE")
FLAGS = $(call flag,SUITE,suite) $(call flag,SEARCH_MODE,search-mode) $(scope_flag) \
	$(call flag,WITH,make-with) $(call flag,ARGS,make-args)
STRICT_FLAG = $(call switch,STRICT,strict)
VERBOSE_FLAG = $(call switch,VERBOSE,verbose)
BLOCKED_FLAG = $(call switch,ALLOW_BLOCKED,allow-blocked)
BASE_FLAG = $(call flag,BASE,base)

.PHONY: help loop seed snapshot eval diff baseline-update why report compare tune import export judge
.PHONY: search draft strength blame relabel review ci
help:
	@awk -F ':.*## ' '/^##@ /{print substr($$0, 5)} /^[a-z-]+:.*## /{printf "  %-17s%s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@echo "Variables: SUITE=dir SEARCH_MODE=hybrid|dense KB_SCOPE=name WITH='key=value ...' VERBOSE=1 ARGS='--flag ...'"
