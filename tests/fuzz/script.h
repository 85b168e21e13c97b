/* A conversation as text, so that seeds can be read and mutations keep their lengths right.
 *
 * @N starts what party N says next. In a binary protocol that is made of these, between spaces:
 *
 *     7  -1  FRAME_EXIT   a 32-bit word
 *     "text"  'bytes'     a packed string; the bytes as they are
 *     { ... }             a length, and then what is inside
 *     ( TYPE JOB TO ... ) a frame
 *     job  settings       those of the sample plan, packed
 *     greeting            the line that a daemon opens with
 *     12=7                changes the word at byte 12 of the innermost brackets
 *     # comment */
#ifndef TESTS_FUZZ_SCRIPT_H
#define TESTS_FUZZ_SCRIPT_H

#include "tests/fuzz/fuzz.h"

/* Takes the next turn, which is party 0's if it names none. False at the end. */
bool script_next_turn(struct span *script, uint32_t parties, uint32_t *party, struct span *said);

enum word_order {
    ORDER_OF_LINKS,
    ORDER_OF_HOST
};

void script_assemble(struct span text, enum word_order order, struct evbuffer *out);

/* Ranks 0-1 on a and 2-3 on b, which is a's child in the tree. The host file has c as well. */
void sample_plan(struct plan *plan);

#endif
