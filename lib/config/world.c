#include "config/world.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "config/error.h"
#include "config/merge.h"
#include "config/paths.h"
#include "sys/child.h"
#include "sys/scope.h"

enum {
	FIRST_PERSON = 1000,
	NOBODY = 65534,
	PROGRAMS_PATIENCE_MS = 2000,
};

/* It is in shared memory. */
struct inquiry {
	const struct config *config;
	struct config_error error;
};

static int check_action(const struct config_action *action, struct config_error *error)
{
	const char *program = action->run.items[0];
	const char *objection = NULL;
	struct stat status;

	/* One file serves a whole cluster, and this may not be a node that has the program. */
	if (action->nodes)
		return 0;
	if (stat(program, &status) < 0)
		objection = strerror(errno);
	else if (!S_ISREG(status.st_mode) || !(status.st_mode & 0111))
		objection = "not an executable file";
	else
		return 0;

	config_error_enter(error, action->head.file);
	return config_fail(error, action->head.line, "action '%s' cannot run %s: %s",
			   action->head.title, program, objection);
}

static int check_each_action(void *data)
{
	struct inquiry *inquiry = data;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < inquiry->config->action_count; i++)
		rc = check_action(&inquiry->config->actions[i], &inquiry->error);
	return rc;
}

/* A program may be on a dead mount. That is no fault of the file: the action will time out. */
static int check_actions(const struct config *config, struct config_error *error)
{
	struct inquiry *inquiry = shared_alloc(sizeof(*inquiry));
	if (!inquiry)
		return config_fail_errno(error, -ENOMEM);

	inquiry->config = config;
	int rc = child_call(check_each_action, inquiry, deadline_in(PROGRAMS_PATIENCE_MS));
	bool refused = rc == -EINVAL && inquiry->error.text[0];
	if (refused)
		*error = inquiry->error;
	shared_free(inquiry, sizeof(*inquiry));
	return refused ? rc : 0;
}

static int check_home(const struct config *config, const struct passwd *account,
		      struct config_error *error)
{
	for (size_t i = CONFIG_BUILT_IN_SWEEPS; i < config->sweep_count; i++) {
		const struct config_head *head = &config->sweeps[i].head;

		if (config_path_within(account->pw_dir, head->title) ||
		    config_path_within(head->title, account->pw_dir)) {
			config_error_enter(error, head->file);
			return config_fail(error, head->line,
					   "sweep '%s': %s is the home folder of %s", head->title,
					   account->pw_dir, account->pw_name);
		}
	}
	return 0;
}

/* The file is read directly, because the name service may hang. */
static int check_homes(const struct config *config, const char *passwd, struct config_error *error)
{
	auto_fclose FILE *file = fopen(passwd, "re");
	const struct passwd *account = NULL;
	int rc = 0;

	while (rc == 0 && file && (account = fgetpwent(file)))
		if (account->pw_uid >= FIRST_PERSON && account->pw_uid != NOBODY &&
		    account->pw_dir && *account->pw_dir)
			rc = check_home(config, account, error);
	return rc;
}

int config_check_world(const struct config *config, const char *passwd, struct config_error *error)
{
	int rc = config->action_count > 0 ? check_actions(config, error) : 0;

	if (rc == 0 && config->sweep_count > CONFIG_BUILT_IN_SWEEPS)
		rc = check_homes(config, passwd, error);
	return rc;
}
