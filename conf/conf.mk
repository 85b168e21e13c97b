# What a site installs beside the programs.

examplesdir = $(docdir)/examples
dist_examples_DATA = \
	conf/example.pbs conf/example.sbatch conf/job.yaml conf/rollcall.yaml \
	examples/hello.c \
	examples/multirail_ring.c \
	examples/rai_ring.c \
	examples/rollcall_bootstrap.c \
	examples/score_hello.c
