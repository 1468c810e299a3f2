/* Work that goes on after a hook has returned. */
#pragma once

#include "cleanup/pass.h"

/*
 * Run WORK in a process called NAME, at low priority. It has left the caller's session and cgroups
 * when this returns, so that neither slurmd nor systemd ends it with the hook. Returns 0 or -errno.
 */
int background_start(const struct pass *pass, const char *name, void (*work)(struct site *site));
