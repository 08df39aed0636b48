# gogpu's GNU Make snippet, version 3. "gogpu init" writes and refreshes this file.
#
#   include gogpu.mk    # as the Makefile's last line
#
# What $(NVCC) makes is built for the fleet in gpu.toml, verified, and made again
# when the plan changes. Put "$(GOGPU) link" before a link by another compiler
# to verify its output too. Keep .gogpu.stamp* out of version control.

GOGPU ?= gogpu
export GOGPU_STAMP := $(CURDIR)/.gogpu.stamp

gogpu_quote = '$(subst ','\'',$(1))'
gogpu_settings := $(filter GOGPU_CALLER_ARCHS GOGPU_CONFIG GOGPU_LAUNCHER GOGPU_NVCC GOGPU_TARGETS,$(.VARIABLES))
export GOGPU_STAMP $(gogpu_settings)

# Before make looks at any file, this marks as old what gogpu built for another plan.
# Status 1 tells of a stale file that is not gogpu's to change. The compiles that
# follow report any other fault, so "make clean" always works. A goal that cleans
# only a part, such as clean-docs, does not excuse the goals beside it.
gogpu_partly := $(filter %clean %cleanall %cleanup clean-% clean_%,$(foreach goal,$(MAKECMDGOALS),$(if $(suffix $(goal)),,$(goal))))
gogpu_wholly := $(filter clean distclean realclean maintainer-clean cleanall clean-all clean_all cleanup clobber mrproper,$(MAKECMDGOALS))
gogpu_cleans := $(or $(gogpu_wholly),$(if $(filter-out $(gogpu_partly),$(MAKECMDGOALS)),,$(gogpu_partly)))
gogpu_status := $(shell said=$$($(foreach name,$(gogpu_settings),$(name)=$(call gogpu_quote,$($(name)))) \
  $(GOGPU) stamp .gogpu.stamp $(NVCC) 2>&1); status=$$?; \
  [ $$status -gt 1 ] || [ -z "$$said" ] || [ -n "$(gogpu_cleans)" ] || printf '%s\n' "$$said" >&2; echo $$status)
ifeq ($(gogpu_status)$(gogpu_cleans),1)
$(error gogpu: this build would keep code that does not serve the fleet)
endif
# "sudo make install" may have another PATH.
ifeq ($(gogpu_status)$(gogpu_cleans),127)
$(warning gogpu was not found, so files from earlier builds were not checked; set GOGPU=/path/to/gogpu)
$(if $(GOGPU_TARGETS),,$(if $(wildcard .gogpu.stamp.override),$(error gogpu: the last build was for other targets than the fleet)))
endif

# An old date does not rebuild an output whose rule has no prerequisites, nor a link
# whose recipe compiles its objects itself. So each outdated file gets a prerequisite.
ifneq ($(wildcard .gogpu.stamp.expired),)
$(shell cat .gogpu.stamp.expired): .EXTRA_PREREQS := .gogpu.stamp
.gogpu.stamp: ;
endif

# An nvcc that the Makefile chose keeps its toolkit and its options.
override NVCC := $(strip $(GOGPU) $(if $(filter-out nvcc $(GOGPU),$(NVCC)),launch $(NVCC)))
