/* Which release of Slurm is installed, and which one a plugin was built for. See RELEASE(). */
#pragma once

/* What slurmd says, or without one, the release that tidynode was built for. */
int release_installed(void);

/* Read from the plugin's file, which is not run. Returns -ENOEXEC if it is no plugin, or -errno. */
int release_of_plugin(const char *path);
