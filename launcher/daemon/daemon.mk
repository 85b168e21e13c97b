liblauncher_a_SOURCES += \
	launcher/daemon/activity.c launcher/daemon/activity.h \
	launcher/daemon/binding.c launcher/daemon/binding.h \
	launcher/daemon/core_file.c launcher/daemon/core_file.h \
	launcher/daemon/crash_watch.c launcher/daemon/crash_watch.h \
	launcher/daemon/daemon.c launcher/daemon/daemon.h \
	launcher/daemon/descendants.c launcher/daemon/descendants.h \
	launcher/daemon/executable.c launcher/daemon/executable.h \
	launcher/daemon/file_receiver.c launcher/daemon/file_receiver.h \
	launcher/daemon/filters.c launcher/daemon/filters.h \
	launcher/daemon/host_command.c \
	launcher/daemon/inspector.c launcher/daemon/inspector.h \
	launcher/daemon/job_table.c launcher/daemon/job_table.h \
	launcher/daemon/job_table_state.h launcher/daemon/batch_end.c \
	launcher/daemon/jobdir.c launcher/daemon/jobdir.h \
	launcher/daemon/keeper.c launcher/daemon/keeper.h \
	launcher/daemon/kill_wait.c launcher/daemon/kill_wait.h \
	launcher/daemon/known_job.c launcher/daemon/known_job.h \
	launcher/daemon/lines.c launcher/daemon/lines.h \
	launcher/daemon/local_job.c launcher/daemon/local_job.h \
	launcher/daemon/memory_cgroup.c launcher/daemon/memory_cgroup.h \
	launcher/daemon/mpi_process.c launcher/daemon/mpi_process.h \
	launcher/daemon/mpi_watch.c launcher/daemon/mpi_watch.h \
	launcher/daemon/oom_watch.c launcher/daemon/oom_watch.h \
	launcher/daemon/outfile.c launcher/daemon/outfile.h \
	launcher/daemon/provider_watch.c launcher/daemon/provider_watch.h \
	launcher/daemon/queries.c launcher/daemon/queries.h \
	launcher/daemon/rank_events.c launcher/daemon/rank_events.h \
	launcher/daemon/rank_limits.c launcher/daemon/rank_limits.h \
	launcher/daemon/rank_program.c launcher/daemon/rank_program.h \
	launcher/daemon/rank_start.c launcher/daemon/rank_start.h \
	launcher/daemon/rank_tools.c launcher/daemon/rank_tools.h \
	launcher/daemon/ranks.c launcher/daemon/ranks.h \
	launcher/daemon/sampling.c launcher/daemon/sampling.h \
	launcher/daemon/scripts.c launcher/daemon/scripts.h \
	launcher/daemon/signal_dedup.c launcher/daemon/signal_dedup.h \
	launcher/daemon/signal_query.c \
	launcher/daemon/stdin.c launcher/daemon/stdin.h \
	launcher/daemon/stream.h launcher/daemon/streams.c launcher/daemon/streams.h \
	launcher/daemon/streams_open.c \
	launcher/daemon/thread_stop.c launcher/daemon/thread_stop.h \
	launcher/daemon/tuning.c launcher/daemon/tuning.h \
	launcher/daemon/usage.c \
	launcher/daemon/variables.c launcher/daemon/variables.h
