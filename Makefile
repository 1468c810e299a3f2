VERSION := 0.2.0

prefix ?= /usr/local
sysconfdir ?= /etc
bindir ?= $(prefix)/bin
sbindir ?= $(prefix)/sbin
plugindir ?= $(prefix)/lib/slurm
pamdir ?= $(prefix)/lib/security
datadir ?= $(prefix)/share
mandir ?= $(datadir)/man
BUILD ?= build
CFLAGS ?= -O2 -g
FUZZ_CC ?= clang

SLURM_LIBDIRS := $(if $(SLURM_PREFIX),$(wildcard $(SLURM_PREFIX)/lib $(SLURM_PREFIX)/lib64))
LIBSLURM := $(firstword $(wildcard $(SLURM_LIBDIRS:%=%/libslurm.so)) \
	$(shell $(CC) -print-file-name=libslurm.so 2>/dev/null))
LIBSLURM_SONAME := $(shell readelf -d $(LIBSLURM) 2>/dev/null | grep -o 'libslurm\.so[.0-9]*')

# $(call links,HEADER,FUNCTION,LIBRARY) is yes or no. A cross compiler may find the header alone.
links = $(shell echo 'void *volatile used = $2; int main(void) { return !used; }' | $(CC) $(CPPFLAGS) \
	$(LDFLAGS) -include $1 -x c - -l$3 -o /dev/null 2>/dev/null && echo yes || echo no)

# libcgroup is used if a program links with it. LIBCGROUP=yes or LIBCGROUP=no settles the matter.
LIBCGROUP ?= $(call links,libcgroup.h,cgroup_init,cgroup)
WITH_LIBCGROUP := $(filter-out no,$(LIBCGROUP))
ifneq ($(filter-out yes,$(WITH_LIBCGROUP)),)
$(error LIBCGROUP must be yes or no, not "$(LIBCGROUP)")
endif

# Likewise for the PAM module, which is left out of `make` and `make install` without PAM.
PAM ?= $(call links,security/pam_appl.h,pam_end,pam)
WITH_PAM := $(filter-out no,$(PAM))
ifneq ($(filter-out yes,$(WITH_PAM)),)
$(error PAM must be yes or no, not "$(PAM)")
endif
PARTS := node wrappers plugin pam
BUILT_PARTS := $(if $(WITH_PAM),$(PARTS),$(filter-out pam,$(PARTS)))

DEFINES := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DTIDYNODE_VERSION='"$(VERSION)"' \
	-DSYSCONFDIR='"$(sysconfdir)"' -DBINDIR='"$(bindir)"' -DSBINDIR='"$(sbindir)"' \
	-DPLUGINDIR='"$(plugindir)"' -DPAMDIR='"$(pamdir)"' \
	-DLIBSLURM_SONAME='"$(or $(LIBSLURM_SONAME),libslurm.so)"' \
	$(if $(WITH_LIBCGROUP),-DHAVE_LIBCGROUP)
INCLUDES := -iquote lib -iquote . $(if $(SLURM_PREFIX),-isystem $(SLURM_PREFIX)/include)
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wmissing-prototypes \
	-Wstrict-prototypes -Wvla $(if $(WERROR),-Werror)
# A packager's own _FORTIFY_SOURCE stands, and glibc wants none without optimisation.
FORTIFY := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),, \
	$(if $(filter-out -O0,$(filter -O%,$(CFLAGS))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

COMPILE := -std=gnu11 $(DEFINES) $(INCLUDES) $(CPPFLAGS) $(WARNINGS) -MMD -MP
HARDEN := $(FORTIFY) -fstack-protector-strong -fPIC -ffunction-sections
LINK := -Wl,-z,relro,-z,now,--as-needed,--gc-sections
NODE_LIBS := $(foreach dir,$(SLURM_LIBDIRS),-Xlinker -rpath=$(dir)) \
	$(if $(WITH_LIBCGROUP),-lcgroup) -lconfuse -ljansson -lz -ldl -pthread

sources = $(sort $(wildcard $(addsuffix /*.c,$1)))
# The sources in some folders and their subfolders, other than the programs' main files.
modules = $(filter-out %/main.c %-main.c,$(call sources,$1 $(addsuffix /*,$1)))
objects = $(patsubst %.c,$(BUILD)/$(or $2,obj)/%.o,$1)

SYS_SOURCES := $(call sources,lib/sys)
NODE_SOURCES := $(call modules,check cleanup epilog prolog lib/*)
ADMIN_SOURCES := $(call modules,admin)
EVICT_SOURCES := $(call modules,evict) $(BUILD)/descriptions.c
LIBRARY_SOURCES := $(NODE_SOURCES) $(ADMIN_SOURCES) $(EVICT_SOURCES)

NODE_PROGRAMS := $(addprefix $(BUILD)/,tidynode tidynode-prolog tidynode-epilog tidynode-check)
WRAPPERS := $(addprefix $(BUILD)/,tidynode-evict tidynode-mpirun)
PLUGIN := $(BUILD)/spank_tidynode.so
PAM_MODULE := $(BUILD)/pam_tidynode.so

.PHONY: all $(PARTS) clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILT_PARTS)
node: $(NODE_PROGRAMS)
wrappers: $(WRAPPERS)
plugin: $(PLUGIN)
pam: $(PAM_MODULE)

$(BUILD)/tidynode-prolog: $(call objects,prolog/main.c) $(BUILD)/node.a
$(BUILD)/tidynode-epilog: $(call objects,epilog/main.c) $(BUILD)/node.a
$(BUILD)/tidynode-check: $(call objects,admin/check-main.c $(ADMIN_SOURCES)) $(BUILD)/node.a
$(BUILD)/tidynode: $(call objects,admin/main.c $(ADMIN_SOURCES)) $(BUILD)/node.a
$(NODE_PROGRAMS):
	$(CC) $(CFLAGS) -pie $(LINK) $(LDFLAGS) -o $@ $^ $(NODE_LIBS)

$(BUILD)/tidynode-evict: $(call objects,evict/main.c) $(BUILD)/evict.a
$(BUILD)/tidynode-mpirun: $(call objects,evict/mpirun/main.c) $(BUILD)/evict.a
$(WRAPPERS):
	$(CC) $(CFLAGS) -pie $(LINK) $(LDFLAGS) -o $@ $^ -pthread

$(PLUGIN): $(call objects,$(call sources,spank)) $(BUILD)/node.a spank/exports.map
	$(CC) $(CFLAGS) -shared $(LINK) -Wl,--version-script=spank/exports.map $(LDFLAGS) -o $@ \
		$(filter-out %.map,$^)

$(PAM_MODULE): $(call objects,$(call sources,pam)) $(BUILD)/node.a pam/exports.map
	$(CC) $(CFLAGS) -shared $(LINK) -Wl,--version-script=pam/exports.map $(LDFLAGS) -o $@ \
		$(filter-out %.map,$^) -lpam

$(BUILD)/node.a: $(call objects,$(NODE_SOURCES))
$(BUILD)/evict.a: $(call objects,$(EVICT_SOURCES) $(SYS_SOURCES) lib/slurm/conf.c)
# Appending to a new archive keeps objects from different folders that have the same name.
$(BUILD)/%.a:
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c $(BUILD)/defines
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(HARDEN) $(CFLAGS) -c -o $@ $<

# The descriptions of known applications are compiled in, so that each wrapper stays one file.
$(BUILD)/descriptions.c: evict/embed-descriptions evict/apps $(wildcard evict/apps/*.app)
	@mkdir -p $(@D)
	sh evict/embed-descriptions $(sort $(filter %.app,$^)) >$@

# The paths are compiled in, so `make install prefix=...` rebuilds when they differ.
$(BUILD)/defines: FORCE
	@mkdir -p $(@D)
	@echo $(DEFINES) $(INCLUDES) | cmp -s - $@ || echo $(DEFINES) $(INCLUDES) >$@

clean:
	rm -rf $(BUILD)

include packaging/install.mk
include packaging/packages.mk
include tests/programs.mk
include tests/tests.mk
-include $(shell find $(addprefix $(BUILD)/,obj sanitized fuzzed) -name '*.d' 2>/dev/null)
