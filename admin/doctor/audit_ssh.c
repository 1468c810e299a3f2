#include "admin/doctor/audit_ssh.h"

#include <string.h>
#include <unistd.h>

#include "sys/scope.h"

#define MODULE "pam_tidynode.so"
#define MODULE_LINE "session optional " PAMDIR "/" MODULE
#define SSHD_FILE "/etc/pam.d/sshd"
#define LOGIND_UNIT "/etc/systemd/system/systemd-logind.service"
#define BLANKS " \t"
/* The folder for a module with a bare name is compiled into PAM. These are the usual ones. */
#define USUAL_MODULE_FOLDERS "{,/usr}/{lib,lib64,lib/*-linux-*}/security"

enum {
	MAX_INCLUDE_DEPTH = 8
};

/* Where sshd's stack names a module. Both are "" if it does not. */
struct mention {
	char file[PATH_MAX];
	char module[PATH_MAX];
};

struct stack {
	struct mention adopt;
	struct mention systemd;
	struct mention ours;
};

/* Cut the next field off *REST. A control in brackets may hold blanks. Gives "" at the end. */
static const char *next_field(char **rest)
{
	if (!*rest)
		return "";
	*rest += strspn(*rest, BLANKS);
	return strsep(rest, **rest == '[' ? "]" : BLANKS);
}

static void locate(char path[static PATH_MAX], const char *name)
{
	(void)text_format(path, PATH_MAX, "%s%s", *name == '/' ? "" : "/etc/pam.d/", name);
	if (*name != '/' && access(path, F_OK) < 0)
		(void)text_format(path, PATH_MAX, "/usr/lib/pam.d/%s", name);
}

static struct mention *mention_of(struct stack *stack, const char *type, const char *module)
{
	bool is_session = strcasecmp(type, "session") == 0;

	if (strcmp(basename(module), "pam_slurm_adopt.so") == 0)
		return &stack->adopt;
	if (is_session && strcmp(basename(module), "pam_systemd.so") == 0)
		return &stack->systemd;
	return is_session && strcmp(basename(module), MODULE) == 0 ? &stack->ours : NULL;
}

/* Read the file NAME and what it includes: the lines of ONLY_TYPE, or all if that is NULL. */
static void read_stack(struct stack *stack, const char *name, const char *only_type, int depth)
{
	char path[PATH_MAX];

	locate(path, name);
	auto_free char *text = depth < MAX_INCLUDE_DEPTH ? audit_read_files(path) : NULL;
	for (char *at = text; at && (at = strstr(at, "\\\n"));) /* The line goes on. */
		memset(at, ' ', 2);

	for (char *rest = text, *line; (line = audit_next_line(&rest));) {
		line[strcspn(line, "#")] = '\0';
		line += *line == '-'; /* That only silences the error for a missing module. */

		const char *type = next_field(&line);
		const char *control = next_field(&line);
		const char *module = next_field(&line);
		struct mention *mention = mention_of(stack, type, module);

		if (strcmp(type, "@include") == 0) {
			read_stack(stack, control, only_type, depth + 1);
		} else if (only_type && strcasecmp(type, only_type) != 0) {
			continue;
		} else if (!strcasecmp(control, "include") || !strcasecmp(control, "substack")) {
			read_stack(stack, module, type, depth + 1);
		} else if (mention) {
			(void)text_copy(mention->file, PATH_MAX, path);
			(void)text_copy(mention->module, PATH_MAX, module);
		}
	}
}

static bool is_installed(const char *module)
{
	auto_glob glob_t found = {};

	if (*module == '/')
		return access(module, F_OK) == 0;
	return glob(USUAL_MODULE_FOLDERS "/" MODULE, GLOB_BRACE, NULL, &found) == 0;
}

/* Without private folders a session sees all that its job sees, and lacks only the variables. */
static bool lacks_only_variables(const struct audit *audit)
{
	return !audit->config->private.enabled;
}

static void check_module(struct audit *audit, const struct mention *ours)
{
	struct finding finding = { .name = "ssh-without-module",
				   .where = SSHD_FILE,
				   .fix = MODULE_LINE };

	if (!ours->file[0]) {
		finding.is_note = lacks_only_variables(audit);
		finding_problem(&finding,
				"pam_slurm_adopt puts ssh sessions into jobs, but without " MODULE
				" they lack the job's folders and variables");
	} else if (!is_installed(ours->module)) {
		finding.name = "pam-module-not-found";
		finding.where = ours->file;
		finding_problem(&finding, "PAM will not find %s", ours->module);
		if (!is_installed(PAMDIR "/" MODULE)) {
			finding.where = NULL;
			finding_fix(&finding, "make install-pam  # or install the package");
		}
	} else {
		return;
	}
	audit_add(audit, &finding);
}

static void check_systemd(struct audit *audit, const struct mention *systemd)
{
	struct finding finding = {
		.name = "ssh-leaves-job",
		.problem = "pam_systemd takes an ssh session out of the cgroup of the job that "
			   "pam_slurm_adopt has put it in",
		.is_note = lacks_only_variables(audit),
	};
	auto_free char *logind = realpath(LOGIND_UNIT, NULL);

	/* pam_systemd does nothing while logind is masked. */
	if (!systemd->file[0] || (logind && strcmp(logind, "/dev/null") == 0))
		return;
	finding_fix(&finding, "sed -i --follow-symlinks '/pam_systemd\\.so/s/^/#/' %s",
		    systemd->file);
	audit_add(audit, &finding);
}

void audit_ssh(struct audit *audit)
{
	const struct config *config = audit->config;
	struct stack stack = { 0 };

	if (!config || !config_has_job_folders(config))
		return;
	read_stack(&stack, "sshd", NULL, 0);
	if (!stack.adopt.file[0])
		return;
	check_module(audit, &stack.ours);
	check_systemd(audit, &stack.systemd);
}
