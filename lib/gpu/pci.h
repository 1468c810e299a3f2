/* GPUs as PCI devices in sysfs. */
#pragma once

#include <glob.h>

/* Fill FOLDERS, which starts zeroed, with the devices that DRIVER has, in the order of bus ids. */
void pci_list(const char *root, const char *driver, glob_t *folders);

/* The number, decimal or with 0x, at the start of the file NAME in a device's FOLDER; or 0. */
unsigned pci_read_number(const char *folder, const char *name);
