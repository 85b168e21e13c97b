## The standing daemon, and the rollcall command.

liblauncher_la_SOURCES += \
	launcher/plan/taken.c launcher/plan/taken.h \
	launcher/pool/fit.c launcher/pool/fit.h \
	launcher/pool/member.c launcher/pool/member.h \
	launcher/pool/queue.c launcher/pool/queue.h \
	launcher/pool/tasklog.c launcher/pool/tasklog.h \
	launcher/pool/tasks.c launcher/pool/tasks.h

check_PROGRAMS += tests/unit/queue tests/unit/tasks
unit_tests += tests/unit/queue tests/unit/tasks
