/* tidynode-check: tidynode check, for callers that pass no arguments. */
#include "admin/command.h"
#include "sys/log.h"

int main(int argc, char **argv)
{
	log_setup("tidynode-check", LOG_TO_STDERR, LOG_LEVEL_INFO);
	return (int)command_main(&check_command, argc, argv);
}
