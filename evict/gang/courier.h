/* The process that does a member's work on the shared file system, and may hang there. */
#pragma once

#include "evict/gang/gang.h"

/*
 * Start it as a child. Over SOCKET_FD it receives each struct gang_report and sends each struct
 * gang_view, until the member has left or the other end closes. Returns its pid, or -errno.
 */
pid_t courier_start(const struct gang_config *config, int socket_fd);
