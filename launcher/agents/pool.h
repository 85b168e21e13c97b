#ifndef LAUNCHER_AGENTS_POOL_H
#define LAUNCHER_AGENTS_POOL_H

/* Gives this process the socket on which the pool agent asks for links. */
void pool_agent_attach(int hatch);

#endif
