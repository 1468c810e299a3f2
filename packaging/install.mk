.PHONY: install install-node install-wrappers install-plugin

install: install-node install-wrappers install-plugin

install-node: node
	$(if $(strip $(NODE_PROGRAMS)),install -D -t $(DESTDIR)$(sbindir) $(NODE_PROGRAMS))

install-wrappers: wrappers
	$(if $(strip $(WRAPPERS)),install -D -t $(DESTDIR)$(bindir) $(WRAPPERS))
	install -d $(DESTDIR)$(bindir)
	ln -sf tidynode-mpirun $(DESTDIR)$(bindir)/condor_mpirun

install-plugin: plugin
	$(if $(PLUGIN),install -D -m 644 -t $(DESTDIR)$(plugindir) $(PLUGIN))
