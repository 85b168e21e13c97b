ACLOCAL_AMFLAGS = -I build-aux/m4

# These are found relative to the executable, so that an install can be moved.
modules_from_bindir = $(shell realpath -ms --relative-to='$(bindir)' '$(pkglibdir)')
prefix_from_bindir = $(shell realpath -ms --relative-to='$(bindir)' '$(prefix)')
sysconfdir_from_prefix = $(shell realpath -ms --relative-base='$(prefix)' '$(sysconfdir)')

AM_CPPFLAGS = -I$(top_srcdir) -I$(top_srcdir)/wireup/client -D_GNU_SOURCE $(EVENT_CFLAGS) \
	$(HWLOC_CFLAGS) \
	-DMODULES_FROM_BINDIR='"$(modules_from_bindir)"' \
	-DPREFIX_FROM_BINDIR='"$(prefix_from_bindir)"' \
	-DSYSCONFDIR_FROM_PREFIX='"$(sysconfdir_from_prefix)"' \
	-DLIBPMIX_VERSION='"$(LIBPMIX_VERSION)"'
AM_CFLAGS = -std=gnu11 $(WARNING_CFLAGS) $(SANITIZER_CFLAGS)
pkgconfigdir = $(libdir)/pkgconfig

bin_PROGRAMS = mpiexec.rollcall
lib_LTLIBRARIES = librollcall.la
pkglib_LTLIBRARIES = pmix.la topology.la yaml.la
noinst_LTLIBRARIES = libutil.la libexchange.la liblauncher.la
include_HEADERS = wireup/client/rollcall.h
pkgconfig_DATA = wireup/client/rollcall.pc
dist_man_MANS = man/mpiexec.rollcall.1 man/rollcall.3 man/rollcall.yaml.5 man/rollcall-checkin.7
EXTRA_DIST = LICENSE README.md bootstrap docs wireup/client/rollcall.pc.in
CLEANFILES = $(pkgconfig_DATA)

mpiexec_rollcall_SOURCES = launcher/main.c
mpiexec_rollcall_LDFLAGS = '-Wl,--export-dynamic-symbol=MPIR_*'
mpiexec_rollcall_LDADD = $(launcher_libraries)
launcher_libraries = liblauncher.la libexchange.la libutil.la $(EVENT_LIBS)

liblauncher_la_SOURCES = \
	launcher/request/arguments.c launcher/request/arguments.h \
	launcher/request/assign.c launcher/request/assign.h \
	launcher/request/config.c launcher/request/config.h \
	launcher/request/document.h \
	launcher/request/foreign.c launcher/request/foreign.h \
	launcher/request/help.c launcher/request/help.h \
	launcher/request/options.c launcher/request/options.h \
	launcher/request/pattern.c launcher/request/pattern.h \
	launcher/request/placement.c launcher/request/placement.h \
	launcher/request/request.c launcher/request/request.h \
	launcher/request/settle.c launcher/request/settle.h \
	launcher/request/storage.c \
	launcher/request/table.c \
	launcher/request/values.c launcher/request/values.h \
	launcher/plan/bind.c launcher/plan/bind.h \
	launcher/plan/context.c launcher/plan/context.h \
	launcher/plan/gpus.c launcher/plan/gpus.h \
	launcher/plan/hostfile.c launcher/plan/hostfile.h \
	launcher/plan/hostlist.c launcher/plan/hostlist.h \
	launcher/plan/job.c launcher/plan/job.h \
	launcher/plan/local.c launcher/plan/local.h \
	launcher/plan/osc.c launcher/plan/osc.h \
	launcher/plan/place.c launcher/plan/place.h \
	launcher/plan/plan.c launcher/plan/plan.h \
	launcher/plan/rankfile.c launcher/plan/rankfile.h \
	launcher/plan/roster.c launcher/plan/roster.h \
	launcher/plan/sources.c launcher/plan/sources.h \
	launcher/plan/spawn.c launcher/plan/spawn.h \
	launcher/plan/survey.c launcher/plan/survey.h \
	launcher/tree/child.c launcher/tree/child.h \
	launcher/tree/frame.c launcher/tree/frame.h \
	launcher/tree/gather.c launcher/tree/gather.h \
	launcher/tree/growth.c \
	launcher/tree/link.c launcher/tree/link.h \
	launcher/tree/route.c \
	launcher/tree/tree.c launcher/tree/tree.h launcher/tree/vertex.h \
	launcher/console/console.c launcher/console/console.h \
	launcher/console/page.c launcher/console/page.h \
	launcher/console/preview.c launcher/console/preview.h \
	launcher/console/reader.c launcher/console/reader.h \
	launcher/head/call.h \
	launcher/head/census.c launcher/head/census.h \
	launcher/head/debugger.c launcher/head/debugger.h \
	launcher/head/departures.c launcher/head/departures.h \
	launcher/head/head.c launcher/head/head.h \
	launcher/head/input.c launcher/head/input.h \
	launcher/head/jobs.c launcher/head/jobs.h \
	launcher/head/names.c launcher/head/names.h \
	launcher/head/report.c launcher/head/report.h \
	launcher/head/services.c launcher/head/services.h \
	launcher/head/timing.c launcher/head/timing.h \
	launcher/head/verdict.c launcher/head/verdict.h \
	launcher/node/command.c launcher/node/command.h \
	launcher/node/daemon.c launcher/node/daemon.h \
	launcher/node/feed.c launcher/node/feed.h \
	launcher/node/hardware.c launcher/node/hardware.h \
	launcher/node/jobdir.c launcher/node/jobdir.h \
	launcher/node/keeper.c launcher/node/keeper.h \
	launcher/node/lines.c launcher/node/lines.h \
	launcher/node/outfile.c launcher/node/outfile.h \
	launcher/node/part.c launcher/node/part.h \
	launcher/node/ranks.c launcher/node/ranks.h \
	launcher/node/seating.c launcher/node/seating.h \
	launcher/node/streams.c launcher/node/streams.h \
	launcher/node/sweep.c launcher/node/sweep.h \
	launcher/node/tenants.c launcher/node/tenants.h \
	launcher/node/variables.c launcher/node/variables.h \
	launcher/node/view.c launcher/node/view.h \
	backends/backend.c backends/backend.h \
	backends/rai/backend.c backends/rai/backend.h \
	wireup/face.h \
	wireup/kvs.c wireup/kvs.h \
	wireup/listener.c wireup/listener.h \
	wireup/wireup.c wireup/wireup.h \
	wireup/checkin/face.c \
	wireup/checkin/protocol.h \
	wireup/checkin/server.c wireup/checkin/server.h \
	wireup/checkin/table.c wireup/checkin/table.h \
	wireup/pmix/face.c \
	wireup/pmix/openmpi.c wireup/pmix/openmpi.h

# These two are linked into the launcher and into its modules.
libexchange_la_SOURCES = \
	wireup/exchange.c wireup/exchange.h \
	wireup/hub.c wireup/hub.h \
	wireup/layout.c wireup/layout.h \
	wireup/peers.c wireup/peers.h \
	wireup/service.c wireup/service.h
libutil_la_SOURCES = \
	util/alloc.c util/alloc.h \
	util/blob.c util/blob.h \
	util/channel.c util/channel.h \
	util/codec.c util/codec.h \
	util/env.c util/env.h \
	util/error.c util/error.h \
	util/fd.c util/fd.h \
	util/json.c util/json.h \
	util/loop.c util/loop.h \
	util/module.c util/module.h \
	util/process.c util/process.h \
	util/rankset.c util/rankset.h \
	util/textfile.c util/textfile.h \
	util/words.c util/words.h \
	util/writer.c util/writer.h

module_ldflags = -module -avoid-version -shared -export-symbols-regex '^rollcall_.*_module$$'

pmix_la_SOURCES = \
	wireup/pmix/bridge.c wireup/pmix/bridge.h \
	wireup/pmix/collective.c \
	wireup/pmix/control.c \
	wireup/pmix/events.c \
	wireup/pmix/modex.c \
	wireup/pmix/module.c wireup/pmix/module.h \
	wireup/pmix/names.c \
	wireup/pmix/query.c \
	wireup/pmix/register.c wireup/pmix/register.h \
	wireup/pmix/relay.c wireup/pmix/relay.h \
	wireup/pmix/serve.h \
	wireup/pmix/spawn.c \
	wireup/pmix/terms.c wireup/pmix/terms.h \
	wireup/pmix/tools.c \
	wireup/pmix/upcall.c wireup/pmix/upcall.h
pmix_la_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS:-I%=-isystem %)
pmix_la_LDFLAGS = $(module_ldflags)
pmix_la_LIBADD = libexchange.la libutil.la $(PMIX_LIBS) $(EVENT_LIBS)

topology_la_SOURCES = launcher/plan/topology.c launcher/plan/topology.h
topology_la_LDFLAGS = $(module_ldflags)
topology_la_LIBADD = libutil.la $(HWLOC_LIBS) $(EVENT_LIBS)

yaml_la_SOURCES = launcher/request/yaml.c
yaml_la_CPPFLAGS = $(AM_CPPFLAGS) $(YAML_CFLAGS)
yaml_la_LDFLAGS = $(module_ldflags)
yaml_la_LIBADD = libutil.la $(YAML_LIBS) $(EVENT_LIBS)

librollcall_la_SOURCES = wireup/client/rollcall.c
librollcall_la_LDFLAGS = -version-info 0:0:0 -export-symbols-regex '^rollcall_'

SUFFIXES = .pc.in .pc
.pc.in.pc:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@prefix[@]|$(prefix)|' -e 's|@libdir[@]|$(libdir)|' \
		-e 's|@includedir[@]|$(includedir)|' -e 's|@version[@]|$(VERSION)|' $< >$@

include tests/tests.mk
include launcher/agents/agents.mk
include backends/fabric.mk
include launcher/pool/pool.mk
include conf/conf.mk
include tests/fuzz/fuzz.mk
include wireup/pmi/pmi.mk
