/* The keeper forks the daemon and waits. However the daemon ends, nothing that it started, and
 * none of the job's files, is left when the keeper exits. It is too simple to fail itself. */
#ifndef LAUNCHER_NODE_KEEPER_H
#define LAUNCHER_NODE_KEEPER_H

/* stdin and stdout are the link to the parent. What goes to stderr is quoted if the link is lost.
 * `hatch` is -1, or in a pool, where the daemon asks for links to its children. */
_Noreturn void keeper_run(int hatch);

/* What mpiexec.rollcall --daemon does with the rest of its arguments. */
_Noreturn void keeper_main(char *const *arguments);

#endif
