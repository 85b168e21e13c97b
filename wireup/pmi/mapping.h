/* PMI_process_mapping, from which a PMI client learns which ranks share a node. */
#ifndef WIREUP_PMI_MAPPING_H
#define WIREUP_PMI_MAPPING_H

#include "wireup/layout.h"

/* The caller frees it. NULL if it is too long for a client; they then exchange host names. */
char *pmi_mapping(const struct layout *layout);

#endif
