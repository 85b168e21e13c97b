# make check [UNIT=] [E2E='tests/e2e/streams.bats'] [TEST_FILTER=regex]

core_unit_tests = tests/unit/bind tests/unit/output tests/unit/plan tests/unit/pmi \
	tests/unit/util tests/unit/verdict
unit_tests = $(core_unit_tests)
check_PROGRAMS = $(core_unit_tests)
check_LTLIBRARIES =
# For every program that names no libraries of its own, which is the unit tests.
LDADD = $(launcher_libraries) $(CMOCKA_LIBS)
EXTRA_DIST += tests/bench tests/e2e tests/lint tests/programs tests/run tests/testbed \
	tests/unit/request.h tests/unit/unit.h

UNIT = $(unit_tests:%=./%)
E2E = $(sort $(wildcard $(srcdir)/tests/e2e/*.bats))
staged = $(abs_builddir)/stage$(prefix)

stage: all
	$(AM_V_GEN)rm -rf stage && $(MAKE) -s install DESTDIR=$(abs_builddir)/stage \
		>stage.log 2>&1 || { cat stage.log; exit 1; }

check-local: stage $(check_PROGRAMS) $(check_LTLIBRARIES)
	@TEST_CFLAGS='$(SANITIZER_CFLAGS)' TEST_BUILDDIR='$(abs_builddir)' \
		$(srcdir)/tests/run '$(staged)' $(UNIT) $(E2E)

# make bench [BENCH=regex] times only the launch workloads that match, or with "pool", the pool.
bench: stage
	@TESTBED_HOSTS=16 $(srcdir)/tests/testbed/sandbox '$(staged)' \
		$(abs_srcdir)/tests/bench/launch '$(BENCH)'
	@for name in scale pool; do case '$(BENCH)' in ''|$$name) \
		$(srcdir)/tests/testbed/sandbox '$(staged)' $(abs_srcdir)/tests/bench/$$name || exit;; \
	esac; done
if HAVE_LIBFABRIC
	@test -n '$(BENCH)' || PREFIX='$(staged)' $(abs_srcdir)/tests/bench/fabric
endif

lint:
	@$(srcdir)/tests/lint $(DEFS) $(AM_CPPFLAGS) $(PMIX_CFLAGS:-I%=-isystem %) $(HWLOC_CFLAGS)

clean-local:
	rm -rf stage stage.log

.PHONY: bench lint stage
