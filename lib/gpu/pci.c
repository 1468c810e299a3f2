#include "gpu/pci.h"

#include <fcntl.h>
#include <stdlib.h>

#include "sys/file.h"
#include "sys/text.h"

void pci_list(const char *root, const char *driver, glob_t *folders)
{
	(void)glob(TEXT("%s/sys/bus/pci/drivers/%s/*:*", root, driver), 0, NULL, folders);
}

unsigned pci_read_number(const char *folder, const char *name)
{
	char text[32];

	if (file_read(AT_FDCWD, TEXT("%s/%s", folder, name), text, sizeof(text)) < 0)
		return 0;
	return (unsigned)strtoul(text, NULL, 0);
}
