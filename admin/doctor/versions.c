#include "admin/doctor/versions.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <slurm/slurm_version.h>
#include <string.h>

#include "sys/child.h"
#include "sys/scope.h"
#include "sys/text.h"

#define VERSION_SYMBOL "plugin_version"

int version_of_slurmd(void)
{
	const char *inherited = getenv("PATH");
	char path[PATH_MAX];
	char *const argv[] = { "/usr/bin/env", path, "slurmd", "-V", NULL };
	char output[128] = "";
	char *end = NULL;

	(void)text_format(path, sizeof(path), "PATH=%s:/usr/local/sbin:/usr/sbin",
			  inherited ? inherited : "/usr/bin");
	/* It prints "slurm 24.11.5", or "slurm-wlm 22.05.8" on Debian. */
	int status = child_run_program(argv, environ, deadline_in(5000), output, sizeof(output));
	long major = strtol(output + strcspn(output, " "), &end, 10);
	if (status != 0 || *end != '.')
		return SLURM_VERSION_NUMBER;

	long minor = strtol(end + 1, &end, 10);
	long micro = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
	return (int)SLURM_VERSION_NUM(major, minor, micro);
}

static bool read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
	return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(int fd, const ElfW(Ehdr) * header, size_t index, ElfW(Shdr) * section)
{
	return index < header->e_shnum &&
	       read_at(fd, header->e_shoff + index * sizeof(*section), section, sizeof(*section));
}

static bool find_symbol(int fd, const ElfW(Ehdr) * header, ElfW(Sym) * symbol)
{
	ElfW(Shdr) symbols = {};
	ElfW(Shdr) names;
	char name[sizeof(VERSION_SYMBOL)];

	for (size_t i = 0; symbols.sh_type != SHT_DYNSYM; i++)
		if (!read_section(fd, header, i, &symbols))
			return false;
	if (!read_section(fd, header, symbols.sh_link, &names))
		return false;

	for (size_t at = 0; at < symbols.sh_size; at += sizeof(*symbol)) {
		if (!read_at(fd, symbols.sh_offset + at, symbol, sizeof(*symbol)))
			return false;
		if (read_at(fd, names.sh_offset + symbol->st_name, name, sizeof(name)) &&
		    memcmp(name, VERSION_SYMBOL, sizeof(name)) == 0)
			return true;
	}
	return false;
}

/* dlopen() would fail, because the plugin needs symbols that only Slurm's programs have. */
int version_of_plugin(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	ElfW(Ehdr) header;
	ElfW(Shdr) section;
	ElfW(Sym) symbol;
	uint32_t number = 0;

	if (fd < 0)
		return -errno;
	if (!read_at(fd, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || !find_symbol(fd, &header, &symbol) ||
	    !read_section(fd, &header, symbol.st_shndx, &section) ||
	    !read_at(fd, section.sh_offset + symbol.st_value - section.sh_addr, &number,
		     sizeof(number)))
		return -ENOEXEC;
	return number > INT_MAX ? -ENOEXEC : (int)number;
}
