/* Which Slurm is installed, and which a plugin was built for, as from SLURM_VERSION_NUM(). */
#pragma once

/* What slurmd -V prints. Without a slurmd, the version that tidynode was built for. */
int version_of_slurmd(void);

/* Reads the file and does not run it. Returns -ENOEXEC if it is not a plugin, or -errno. */
int version_of_plugin(const char *path);
