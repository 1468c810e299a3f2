/* Remove System V segments, semaphores and queues, and POSIX queues. Results are 0 or -errno. */
#pragma once

#include "cleanup/rules.h"

/* Whether the node surely has no such object. That is much cheaper to ask than a worker is. */
bool ipc_node_is_empty(void);

/*
 * Remove the objects that UIDS own, or made and gave away. A segment that someone still has
 * attached goes when they let go. /dev/mqueue need not be mounted. Refuses root with -EINVAL.
 */
int ipc_remove_of_user(struct sweep *sweep, const struct uid_set *uids);

/*
 * Remove every object in the IPC namespace NAMESPACE_FD, which frees their memory at once. The
 * caller stays in its own namespace, and that one is refused with -EINVAL.
 */
int ipc_remove_in_namespace(struct sweep *sweep, int namespace_fd);
