## Agents, batch jobs, and the link over which a scheduler's daemons call back.

liblauncher_la_SOURCES += \
	launcher/plan/allocation.c launcher/plan/allocation.h \
	launcher/agents/agent.h \
	launcher/agents/choice.c launcher/agents/choice.h \
	launcher/agents/local.c \
	launcher/agents/ssh.c \
	launcher/agents/surroundings.c launcher/agents/surroundings.h
