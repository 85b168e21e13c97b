/* Which ranks are offered the job's keys in a shared segment (shared_segment.h). A client that has
 * chosen the segment cannot turn back from it, and it crashes on one whose layout is not its own.
 */
#pragma once

#include "wireup/host.h"
#include "wireup/linkage.h"

/* Every client maps the segment here. That is below any executable on x86-64, far from where the
 * kernel puts other mappings, and in a range that the sanitizers leave to the program. */
#define SEGMENT_ADDRESS UINT64_C(0x550000000000)

/* As far as the job and this host go. */
bool segment_suits_job(const struct exchange_job *job);

/* Whether the program's libpmix has our layout, and the program makes no call that would lose by
 * the segment. It blocks. */
bool segment_suits_program(const struct linkage *linkage);
