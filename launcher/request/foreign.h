/* Other launchers' options that take more than a new name to say in ours. */
#ifndef LAUNCHER_REQUEST_FOREIGN_H
#define LAUNCHER_REQUEST_FOREIGN_H

#include "launcher/request/options.h"

translation_fn translate_capital_n, translate_per_socket, translate_score_nodes, translate_export,
    translate_mca, translate_pmix_mca, translate_prte_mca, translate_launcher, translate_rsh_agent,
    translate_cpu_bind, translate_output, translate_tag, translate_timestamp,
    translate_output_directory, translate_no_stdout, translate_fault_tolerance;

#endif
