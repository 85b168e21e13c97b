## libexchange is linked into both the launcher and its PMIx module.
libexchange_la_SOURCES = \
	wireup/exchange.c wireup/exchange.h \
	wireup/host.c wireup/host.h \
	wireup/layout.c wireup/layout.h \
	wireup/peer_uid.c wireup/peer_uid.h \
	wireup/process_scan.c wireup/process_scan.h \
	wireup/programs.c wireup/programs.h \
	wireup/records.h \
	wireup/service.c wireup/service.h

liblauncher_a_SOURCES += \
	wireup/command_words.c wireup/command_words.h \
	wireup/container.c wireup/container.h \
	wireup/container_command.c wireup/container_command.h \
	wireup/kvs.c wireup/kvs.h \
	wireup/linkage.h \
	wireup/listener.c wireup/listener.h \
	wireup/probes.c wireup/probes.h \
	wireup/protocol.h \
	wireup/wireup.c wireup/wireup.h
