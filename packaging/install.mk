# make install and make uninstall, each also by part: -node, -plugin, -pam, -wrappers.

unitdir ?= $(prefix)/lib/systemd/system
tmpfilesdir ?= $(prefix)/lib/tmpfiles.d
completiondir ?= $(datadir)/bash-completion/completions
pkgdatadir := $(datadir)/tidynode
examplesdir ?= $(pkgdatadir)/examples

# $(call into,FOLDER,FILES) gives "SOURCE:DESTINATION" for each file.
into = $(foreach file,$2,$(file):$1/$(notdir $(file)))
manuals = $(foreach page,$1,man/$(page):$(mandir)/man$(subst .,,$(suffix $(page)))/$(page))
source = $(firstword $(subst :, ,$1))
target = $(DESTDIR)$(lastword $(subst :, ,$1))

node_programs := $(call into,$(sbindir),$(NODE_PROGRAMS))
node_texts := \
	$(call manuals,tidynode.8 tidynode-prolog.8 tidynode-epilog.8 tidynode-check.8 tidynode.conf.5) \
	$(call into,$(unitdir),conf/tidynode-check.service conf/tidynode-check.timer) \
	$(call into,$(pkgdatadir),conf/classic-epilog.conf $(wildcard conf/examples/*.conf) conf/slurm.conf) \
	$(call into,$(pkgdatadir),conf/prometheus-alerts.yml conf/grafana-dashboard.json) \
	conf/tidynode-completion.bash:$(completiondir)/tidynode
node_settings := conf/tidynode.conf:$(sysconfdir)/tidynode/tidynode.conf \
	conf/tidynode.logrotate:$(sysconfdir)/logrotate.d/tidynode
node_folders := $(sysconfdir)/tidynode/conf.d $(sysconfdir)/tidynode

plugin_libraries := $(call into,$(plugindir),$(PLUGIN))
plugin_texts := $(call manuals,spank_tidynode.8) $(call into,$(pkgdatadir),conf/plugstack.conf) \
	conf/tidynode.tmpfiles:$(tmpfilesdir)/tidynode.conf

pam_libraries := $(call into,$(pamdir),$(PAM_MODULE))
pam_texts := $(call manuals,pam_tidynode.8)

wrappers_programs := $(call into,$(bindir),$(WRAPPERS))
wrappers_texts := $(call manuals,tidynode-evict.1 tidynode-mpirun.1) \
	$(call into,$(examplesdir),$(filter-out %__pycache__ %.conf,$(wildcard conf/examples/*)))
wrappers_links := tidynode-mpirun:$(bindir)/condor_mpirun \
	tidynode-mpirun.1:$(mandir)/man1/condor_mpirun.1
wrappers_folders := $(examplesdir)

# Texts are written for the default paths, and installed with the real ones.
relocated = sed -e 's|/usr/local/sbin/|$(sbindir)/|g' -e 's|/usr/local/bin/|$(bindir)/|g' \
	-e 's|/usr/local/lib/slurm/|$(plugindir)/|g' -e 's|/usr/local/share/|$(datadir)/|g' \
	-e 's|/usr/local/lib/security/|$(pamdir)/|g' \
	-e 's|/etc/tidynode|$(sysconfdir)/tidynode|g' $(call source,$1)
install_text = $(relocated) | install -D -m "$$(test -x $(source) && echo 755 || echo 644)" /dev/stdin $(target)

# A program is renamed into place, so that a job that starts during an upgrade finds a whole one.
install_binary = install -D -m $2 $(source) $(target).new && mv -f $(target).new $(target)

define newline


endef
# $(call each,FILES,COMMAND[,ARGUMENT]): one recipe line for each file.
each = $(foreach pair,$1,$(call $2,$(pair),$3)$(newline))
install_setting = test -e $(target) || $(install_text)
install_link = ln -sf $(source) $(target)
remove = rm -f $(target)
remove_if_unchanged = ! $(relocated) | cmp -s - $(target) || $(remove)

.PHONY: install uninstall $(PARTS:%=install-%) $(PARTS:%=uninstall-%) configuration-folder

install: $(BUILT_PARTS:%=install-%)
uninstall: $(PARTS:%=uninstall-%)

$(PARTS:%=install-%): install-%: %
	$(call each,$($*_programs),install_binary,755)
	$(call each,$($*_libraries),install_binary,644)
	@$(call each,$($*_texts),install_text)
	@$(call each,$($*_settings),install_setting)
	$(call each,$($*_links),install_link)

install-node: configuration-folder
configuration-folder:
	install -d -m 755 $(addprefix $(DESTDIR),$(node_folders))

# What the site has changed stays, and so do the state and the logs.
$(PARTS:%=uninstall-%): uninstall-%:
	$(call each,$($*_programs) $($*_libraries) $($*_texts) $($*_links),remove)
	@$(call each,$($*_settings),remove_if_unchanged)
	@rmdir $(addprefix $(DESTDIR),$($*_folders) $(pkgdatadir)) 2>/dev/null || true
