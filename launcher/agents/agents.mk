liblauncher_a_SOURCES += \
	launcher/agents/agent.c launcher/agents/agent.h \
	launcher/agents/choice.c launcher/agents/choice.h \
	launcher/agents/feeder.c launcher/agents/feeder.h \
	launcher/agents/local.c \
	launcher/agents/pool.c \
	launcher/agents/remote_shell.c \
	launcher/agents/slurm.c launcher/agents/slurm.h \
	launcher/agents/ssh.c \
	launcher/agents/ssh_socket.c launcher/agents/ssh_socket.h \
	launcher/agents/supervisor.c launcher/agents/supervisor.h \
	launcher/agents/tm.c \
	launcher/agents/tmlib.c launcher/agents/tmlib.h
