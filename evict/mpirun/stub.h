/*
 * What an MPI daemon starts as a rank is a stub, because the rank may belong to another slot than
 * the daemon. The stub connects to the wrapper of the rank's slot, which forks the rank's
 * supervisor. That takes over what the daemon has given the stub. The stub stays, passes the
 * daemon's signals on, and ends as the rank does. If either is killed, so is the other.
 *
 * Failures are -errno.
 */
#pragma once

#include "evict/mpirun/session.h"

/*
 * Returns a non-blocking socket in SESSION, on which the stubs of the slot's ranks connect. It also
 * records the slot's environment there, so that what MPI changes can be told from it.
 */
int stub_listen(const struct session_dir *session);

/* These two run in the daemon's slot, before the daemon starts. */

/* Send the stub of the daemon's LOCAL_RANK to the slot whose session folder is TARGET. */
int stub_route(const struct session_dir *session, int local_rank, const struct session_dir *target);

/* Wait for another process to do that, with no deadline. */
void stub_await_route(const struct session_dir *session, int local_rank);

/* These two run in the supervisor, with the connection that the wrapper has accepted. */

/*
 * Take the stub's standard streams, PMI connection, working folder and binding, and the variables
 * that MPI has changed. Returns the rank's number.
 */
int stub_take_over(int fd);

void stub_end(int fd, int wait_status);

int stub_main(void);
