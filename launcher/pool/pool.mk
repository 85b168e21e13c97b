## The standing daemon, and the rollcall command.

liblauncher_la_SOURCES += \
	launcher/agents/pool.c launcher/agents/pool.h \
	launcher/plan/offer.c launcher/plan/offer.h \
	launcher/plan/taken.c launcher/plan/taken.h \
	launcher/pool/address.c launcher/pool/address.h \
	launcher/pool/batchjob.c launcher/pool/batchjob.h \
	launcher/pool/client.c launcher/pool/client.h \
	launcher/pool/crew.c launcher/pool/crew.h \
	launcher/pool/fit.c launcher/pool/fit.h \
	launcher/pool/hatch.c launcher/pool/hatch.h \
	launcher/pool/ledger.c launcher/pool/ledger.h \
	launcher/pool/member.c launcher/pool/member.h \
	launcher/pool/message.c launcher/pool/message.h \
	launcher/pool/outpost.c launcher/pool/outpost.h \
	launcher/pool/queue.c launcher/pool/queue.h \
	launcher/pool/server.c launcher/pool/server.h \
	launcher/pool/session.c launcher/pool/session.h \
	launcher/pool/start.c launcher/pool/start.h \
	launcher/pool/status.c launcher/pool/status.h \
	launcher/pool/tasklog.c launcher/pool/tasklog.h \
	launcher/pool/tasks.c launcher/pool/tasks.h

bin_PROGRAMS += rollcall
rollcall_SOURCES = launcher/pool/main.c \
	launcher/pool/batch.c launcher/pool/batch.h \
	launcher/pool/progress.c launcher/pool/progress.h
rollcall_LDADD = $(launcher_libraries)
dist_man_MANS += man/rollcall.1

check_PROGRAMS += tests/unit/queue tests/unit/tasks
unit_tests += tests/unit/queue tests/unit/tasks
