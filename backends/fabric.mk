## Multirail, PM/SCore and rollcall-linktest. Only the ranks' side needs libfabric.

rail_parser_sources = \
	backends/multirail/card.h \
	backends/multirail/networks.c backends/multirail/networks.h \
	backends/multirail/policy.c backends/multirail/policy.h \
	backends/multirail/reason.h
rail_backend_sources = $(rail_parser_sources) \
	backends/multirail/backend.c backends/multirail/backend.h
survey_sources = \
	backends/linktest/report.c backends/linktest/report.h \
	backends/linktest/survey.c backends/linktest/survey.h

liblauncher_la_SOURCES += $(rail_backend_sources) \
	backends/score/backend.c backends/score/backend.h

if HAVE_LIBFABRIC
lib_LTLIBRARIES += librollcall-multirail.la librollcall-score.la
bin_PROGRAMS += rollcall-linktest
include_HEADERS += \
	backends/multirail/rollcall-multirail.h \
	backends/multirail/rollcall-multirail-hook.h
## These names are too common for a shared directory.
scoreincludedir = $(includedir)/rollcall-score
scoreinclude_HEADERS = backends/score/pm.h backends/score/score.h
pkgconfig_DATA += backends/multirail/rollcall-multirail.pc backends/score/rollcall-score.pc
dist_man_MANS += man/rollcall-linktest.1 man/rollcall-multirail.3 man/rollcall-score.3
endif

## Shared only: a static archive would expose the names that the files of a library share.
librollcall_multirail_la_SOURCES = $(rail_parser_sources) \
	backends/multirail/clock.h \
	backends/multirail/engine.c backends/multirail/engine.h \
	backends/multirail/hooks.c backends/multirail/hooks.h \
	backends/multirail/lanes.c \
	backends/multirail/messages.c \
	backends/multirail/nearest.c backends/multirail/nearest.h \
	backends/multirail/open.c \
	backends/multirail/packet.h \
	backends/multirail/peers.c \
	backends/multirail/pollset.c \
	backends/multirail/provider.c backends/multirail/provider.h \
	backends/multirail/regions.c \
	backends/multirail/rest.c backends/multirail/rest.h
librollcall_multirail_la_CFLAGS = $(AM_CFLAGS) $(FABRIC_CFLAGS) -pthread -shared
librollcall_multirail_la_LDFLAGS = -version-info 0:0:0 -export-symbols-regex '^multirail_'
librollcall_multirail_la_LIBADD = librollcall.la $(FABRIC_LIBS)

librollcall_score_la_SOURCES = \
	backends/score/context.h \
	backends/score/faults.c \
	backends/score/pm.c \
	backends/score/score.c
librollcall_score_la_CFLAGS = $(AM_CFLAGS) -pthread -shared
librollcall_score_la_LDFLAGS = -version-info 0:0:0 -export-symbols-regex '^(pm[A-Z]|sc_|score_)'
librollcall_score_la_LIBADD = librollcall-multirail.la librollcall.la

rollcall_linktest_SOURCES = $(survey_sources) \
	backends/linktest/main.c \
	backends/linktest/measure.c backends/linktest/measure.h
rollcall_linktest_LDADD = librollcall-multirail.la librollcall.la libutil.la $(EVENT_LIBS)

fabric_unit_tests = tests/unit/linktest_survey tests/unit/rails_settings
check_PROGRAMS += $(fabric_unit_tests)
unit_tests += $(fabric_unit_tests)

tests_unit_linktest_survey_SOURCES = tests/unit/linktest_survey.c $(survey_sources)
tests_unit_linktest_survey_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_linktest_survey_LDADD = libutil.la $(EVENT_LIBS) $(CMOCKA_LIBS)

tests_unit_rails_settings_SOURCES = tests/unit/rails_settings.c $(rail_backend_sources)
tests_unit_rails_settings_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_rails_settings_LDADD = libutil.la $(EVENT_LIBS) $(CMOCKA_LIBS)

EXTRA_DIST += backends/multirail/rollcall-multirail.pc.in backends/score/rollcall-score.pc.in
