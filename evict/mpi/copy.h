/* Copies of the user's files. Each call returns 0 or -errno. */
#pragma once

/* Copy the regular file SOURCE to a new file NAME in DIR_FD. A failure leaves nothing behind. */
int copy_file(const char *source, int dir_fd, const char *name);

/*
 * Copy the current folder's files that end in "out" or "err" to a new folder there,
 * PREFIX.YYYYmmddHHMMSS.log. Carries on past a failure, and returns the first.
 */
int copy_logs(const char *prefix);
