/* Taking in the arguments of weft_process_run. */
#ifndef WEFT_FLOW_PROCESS_CONFIG_H
#define WEFT_FLOW_PROCESS_CONFIG_H

#include <weft/process.h>

/* Fails as a public call does. Otherwise fills in the defaults, but for the environment and the
 * directory. */
int weft_process_config_settle(weft_process_config *config, const char *const argv[]);

#endif
