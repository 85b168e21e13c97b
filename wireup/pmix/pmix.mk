liblauncher_a_SOURCES += \
	wireup/pmix/loader.c \
	wireup/pmix/mca.c wireup/pmix/mca.h \
	wireup/pmix/openmpi.c wireup/pmix/openmpi.h \
	wireup/pmix/openmpi_port.c wireup/pmix/openmpi_port.h \
	wireup/pmix/port_guard.c wireup/pmix/port_guard.h \
	wireup/pmix/psm_plugins.c wireup/pmix/psm_plugins.h \
	wireup/pmix/segment_offer.c wireup/pmix/segment_offer.h \
	wireup/pmix/settings.c wireup/pmix/settings.h \
	wireup/pmix/shared_store.c wireup/pmix/shared_store.h \
	wireup/pmix/store_file.c wireup/pmix/store_file.h

if HAVE_PMIX
pkglib_LTLIBRARIES += pmix.la
endif
## The fuzz targets link these too.
pmix_decoders = \
	wireup/pmix/collective.c \
	wireup/pmix/control.c \
	wireup/pmix/convert.c wireup/pmix/convert.h \
	wireup/pmix/events.c \
	wireup/pmix/foreign.c \
	wireup/pmix/info_list.c \
	wireup/pmix/libpmix.h \
	wireup/pmix/modex.c \
	wireup/pmix/names.c \
	wireup/pmix/neighbours.c wireup/pmix/neighbours.h \
	wireup/pmix/observer.c wireup/pmix/observer.h \
	wireup/pmix/peers.c \
	wireup/pmix/query.c \
	wireup/pmix/server.h \
	wireup/pmix/spawn.c \
	wireup/pmix/translator.c wireup/pmix/translator.h \
	wireup/pmix/upcall.c wireup/pmix/upcall.h \
	wireup/pmix/wire.c wireup/pmix/wire.h
pmix_la_SOURCES = $(pmix_decoders) \
	wireup/pmix/answers.c wireup/pmix/answers.h \
	wireup/pmix/job_data.c wireup/pmix/job_data.h \
	wireup/pmix/job_keys.c wireup/pmix/job_keys.h \
	wireup/pmix/locality.c \
	wireup/pmix/module.c wireup/pmix/module.h \
	wireup/pmix/rank_keys.c wireup/pmix/rank_keys.h \
	wireup/pmix/register.c \
	wireup/pmix/relay.c \
	wireup/pmix/segment_format.c wireup/pmix/segment_format.h \
	wireup/pmix/shared_segment.c wireup/pmix/shared_segment.h \
	wireup/pmix/shared_store.c \
	wireup/pmix/store_file.c \
	wireup/pmix/tools.c
pmix_la_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS:-I%=-isystem %)
pmix_la_LDFLAGS = $(module_ldflags)
pmix_la_LIBADD = libexchange.la libutil.la $(PMIX_LIBS) $(EVENT_LIBS)
if !HAVE_PMIX_4_2
pmix_la_LIBADD += $(HWLOC_LIBS)
endif

include tests/fuzz/pmix.mk
