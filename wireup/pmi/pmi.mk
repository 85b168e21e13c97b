# PMI-1 and PMI-2.

liblauncher_la_SOURCES += \
	wireup/pmi/face.c \
	wireup/pmi/leftovers.c wireup/pmi/leftovers.h \
	wireup/pmi/line.c wireup/pmi/line.h \
	wireup/pmi/mapping.c wireup/pmi/mapping.h \
	wireup/pmi/server.c wireup/pmi/server.h
