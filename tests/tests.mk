# make check [UNIT=] [E2E='tests/e2e/streams.bats'] [TEST_FILTER=regex]

check_PROGRAMS =
check_LTLIBRARIES =
unit_tests =
EXTRA_DIST += tests/bench tests/e2e tests/lint tests/programs tests/run tests/testbed

UNIT = $(unit_tests:%=./%)
E2E = $(sort $(wildcard $(srcdir)/tests/e2e/*.bats))
staged = $(abs_builddir)/stage$(prefix)

stage: all
	$(AM_V_GEN)rm -rf stage && $(MAKE) -s install DESTDIR=$(abs_builddir)/stage \
		>stage.log 2>&1 || { cat stage.log; exit 1; }

check-local: stage $(check_PROGRAMS) $(check_LTLIBRARIES)
	@TEST_CFLAGS='$(SANITIZER_CFLAGS)' TEST_BUILDDIR='$(abs_builddir)' \
		$(srcdir)/tests/run '$(staged)' $(UNIT) $(E2E)

clean-local:
	rm -rf stage stage.log

.PHONY: stage
