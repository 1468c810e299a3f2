#include "admin/doctor/release.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <slurm/slurm_version.h>
#include <string.h>

#include "admin/doctor/audit.h"
#include "sys/child.h"
#include "sys/scope.h"

#define VERSION_SYMBOL "plugin_version"

static int release_of_number(uint32_t number)
{
	return (int)RELEASE(SLURM_VERSION_MAJOR(number), SLURM_VERSION_MINOR(number));
}

int release_installed(void)
{
	const char *inherited = getenv("PATH");
	char path[PATH_MAX];
	char *const argv[] = { "/usr/bin/env", path, "slurmd", "-V", NULL };
	char output[128] = "";
	char *end = NULL;

	(void)text_format(path, sizeof(path), "PATH=%s:/usr/local/sbin:/usr/sbin",
			  inherited ? inherited : "/usr/bin");
	/* "slurm 24.11.5", or Debian's "slurm-wlm 22.05.8". */
	int status = child_run_program(argv, environ, deadline_in(5000), output, sizeof(output));
	long major = strtol(output + strcspn(output, " "), &end, 10);
	if (status != 0 || *end != '.')
		return release_of_number(SLURM_VERSION_NUMBER);
	return (int)RELEASE(major, strtol(end + 1, NULL, 10));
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

/* Not dlopen(): a plugin is bound at once, to symbols that only Slurm's programs have. */
int release_of_plugin(const char *path)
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
	return release_of_number(number);
}
