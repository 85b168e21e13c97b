# PMI-1 and PMI-2.

liblauncher_la_SOURCES += \
	wireup/pmi/barrier.c \
	wireup/pmi/engine.h \
	wireup/pmi/face.c \
	wireup/pmi/leftovers.c wireup/pmi/leftovers.h \
	wireup/pmi/mapping.c wireup/pmi/mapping.h \
	wireup/pmi/names.c \
	wireup/pmi/request.c \
	wireup/pmi/server.c wireup/pmi/server.h \
	wireup/pmi/spawn.c \
	wireup/pmi/store.c \
	wireup/pmi/version1.c \
	wireup/pmi/version2.c
