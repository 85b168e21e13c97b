/* libpmix's settings: for the server in this process, and for the clients in the ranks. The user's
 * and the site's hold, but for those with which the two could not meet. */
#pragma once

#include "util/env.h"

/* Copies from the ranks' `env` and parameter `files` what is for the server too. */
void settings_collect(struct env *chosen, const struct env *env, const struct env *files);

/* Completes this process's environment, which has those merged in. `topology` is a file of hwloc's
 * XML, or NULL. */
void settings_for_server(struct env *server, const char *topology);

/* Corrects what the variables in `env` and the parameter `files` say. */
void settings_for_clients(struct env *env, const struct env *files);

/* Lets clients receive the keys of a job of this size. */
void settings_raise_message_limit(uint32_t job_size, struct env *env, const struct env *files);

/* Whether the job is large enough to gain from a shared store, or the user has asked for one. */
bool settings_favour_sharing(uint32_t job_size, const struct env *env, const struct env *files);

/* Whether a store may be offered, and the variables that do so. Clients of libpmix 4.2.1 to 4.2.9
 * take it, and all others keep their own copy of the keys. */
bool settings_allow_store(const struct env *env, const struct env *files);
void settings_offer_store(struct env *env, const char *directory);
void settings_forget_outer_store(struct env *env);

/* Whether clients of libpmix 5 and 6 are to share a segment. Always, if the user has named it. */
enum segment_wish {
    SEGMENT_NEVER,
    SEGMENT_IF_SAFE,
    SEGMENT_ALWAYS
};

enum segment_wish settings_segment_wish(uint32_t job_size, const struct env *env,
                                        const struct env *files);

/* `changes` may be `env` itself. */
void settings_offer_segment(const struct env *env, struct env *changes);
