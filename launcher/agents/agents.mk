## Agents, batch jobs, and the link over which a scheduler's daemons call back.

liblauncher_la_SOURCES += \
	launcher/plan/allocation.c launcher/plan/allocation.h \
	launcher/agents/agent.c launcher/agents/agent.h \
	launcher/agents/choice.c launcher/agents/choice.h \
	launcher/agents/fleet.c launcher/agents/fleet.h \
	launcher/agents/local.c \
	launcher/agents/lsf.c \
	launcher/agents/sge.c \
	launcher/agents/slurm.c launcher/agents/slurm.h \
	launcher/agents/ssh.c \
	launcher/agents/surroundings.c launcher/agents/surroundings.h \
	launcher/agents/tm.c \
	launcher/agents/tmlib.c launcher/agents/tmlib.h \
	launcher/tree/contact.c launcher/tree/contact.h \
	launcher/tree/dial.c launcher/tree/dial.h \
	launcher/tree/door.c launcher/tree/door.h \
	launcher/tree/handshake.c launcher/tree/handshake.h \
	launcher/tree/join.c launcher/tree/join.h \
	launcher/tree/muster.c launcher/tree/muster.h \
	launcher/node/echo.c launcher/node/echo.h \
	launcher/node/remains.c launcher/node/remains.h

pkglib_LTLIBRARIES += hmac.la
hmac_la_SOURCES = launcher/tree/hmac.c launcher/tree/hmac.h
hmac_la_CPPFLAGS = $(AM_CPPFLAGS) $(NETTLE_CFLAGS)
hmac_la_LDFLAGS = $(module_ldflags)
hmac_la_LIBADD = $(NETTLE_LIBS)

EXTRA_DIST += conf/example.pbs conf/example.sbatch

check_PROGRAMS += tests/unit/allocation tests/unit/handshake
unit_tests += tests/unit/allocation tests/unit/handshake
tests_unit_handshake_SOURCES = tests/unit/handshake.c launcher/tree/hmac.c
tests_unit_handshake_CPPFLAGS = $(hmac_la_CPPFLAGS)
tests_unit_handshake_LDADD = $(LDADD) $(NETTLE_LIBS)
