#include "cleanup/account.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "sys/child.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	NOBODY = 65534,
	LOOKUP_PATIENCE_MS = 5000,
	MAX_GROUPS = 65536,
	SUBUID_FILE_MAX = 64 << 20
};

struct lookup {
	const struct pass *pass;
	uid_t uid;
	struct account *account; /* in shared memory */

	bool has_entry;
	char name[JOB_USER_MAX]; /* from that entry, else from Slurm, else "" */
	gid_t gid;
};

static bool parse_id(const char *text, id_t *id)
{
	int64_t number;

	if (number_parse(text, 0, JOB_UID_LIMIT, &number) < 0)
		return false;
	*id = (id_t)number;
	return true;
}

bool account_is_plainly_exempt(const struct config *config, uid_t uid, char why[static TEXT_MAX])
{
	id_t listed;

	why[0] = '\0';
	if (uid == 0 || uid < config->min_uid)
		(void)text_printed(why, "exempt: below min_uid");
	else if (uid == NOBODY)
		(void)text_printed(why, "exempt: nobody");
	for (size_t index = 0; !why[0] && index < config->exempt_users.count; index++)
		if (parse_id(config->exempt_users.items[index], &listed) && listed == uid)
			(void)text_printed(why, "exempt: in exempt_users");
	return why[0];
}

/* An exemption outweighs a doubt, and the first doubt is the one that is told. */
static void conclude(const struct lookup *lookup, enum standing standing, const char *why)
{
	struct account *account = lookup->account;

	if (account->standing == ORDINARY || (account->standing != EXEMPT && standing == EXEMPT)) {
		account->standing = standing;
		(void)text_copy(account->why, sizeof(account->why), why);
	}
}

/* A name service that is down says "no such user" too, so that proves nothing by itself. */
static void compare_user(const struct lookup *lookup, const char *user, const char *role)
{
	id_t uid;
	bool known = parse_id(user, &uid);
	const struct passwd *entry = known ? NULL : getpwnam(user);

	if (entry) {
		uid = entry->pw_uid;
		known = true;
	}
	if (strcmp(user, lookup->name) == 0 || (known && uid == lookup->uid))
		conclude(lookup, EXEMPT, TEXT("exempt: %s", role));
	else if (!known && !lookup->name[0])
		conclude(lookup, STANDING_UNKNOWN,
			 TEXT("cannot look up uid %u or user %s", lookup->uid, ESCAPED(user)));
}

static void compare_group(const struct lookup *lookup, const char *group, const gid_t *groups,
			  int group_count)
{
	id_t gid = (id_t)-1;
	bool member = false;
	/* For a number too: getgrouplist() does not tell when it could ask nobody. */
	const struct group *entry = parse_id(group, &gid) ? getgrgid(gid) : getgrnam(group);

	if (entry) {
		gid = entry->gr_gid;
		for (char *const *name = entry->gr_mem; *name; name++)
			member |= strcmp(*name, lookup->name) == 0;
	}
	for (int index = 0; index < group_count; index++)
		member |= groups[index] == gid;

	if (member)
		conclude(lookup, EXEMPT, TEXT("exempt: in group %s", ESCAPED(group)));
	else if (!entry)
		conclude(lookup, STANDING_UNKNOWN, TEXT("cannot look up group %s", ESCAPED(group)));
}

static void compare_groups(const struct lookup *lookup, const struct config_list *exempt)
{
	int count = MAX_GROUPS;
	auto_free gid_t *groups = calloc(MAX_GROUPS, sizeof(*groups));

	if (!groups || !lookup->has_entry ||
	    getgrouplist(lookup->name, lookup->gid, groups, &count) < 0) {
		conclude(lookup, STANDING_UNKNOWN,
			 TEXT("cannot look up the groups of uid %u", lookup->uid));
		return;
	}
	for (size_t index = 0; index < exempt->count; index++)
		compare_group(lookup, exempt->items[index], groups, count);
}

static void add_subordinate_ids(const struct lookup *lookup)
{
	int rc = uid_set_add_subordinate(&lookup->account->uids,
					 lookup->name[0] ? lookup->name : NULL);

	if (rc == -ENOTUNIQ)
		(void)text_printed(lookup->account->why,
				   "subordinate ids overlap another's, and stay");
	else if (rc < 0)
		conclude(lookup, STANDING_UNKNOWN,
			 TEXT("cannot read /etc/subuid: %s", strerror(-rc)));
}

static int ask_name_service(void *data)
{
	struct lookup *lookup = data;
	const struct config *config = lookup->pass->config;
	const struct passwd *entry = getpwuid(lookup->uid);

	if (entry) {
		lookup->has_entry = true;
		lookup->gid = entry->pw_gid;
		(void)text_copy(lookup->name, sizeof(lookup->name), entry->pw_name);
	}
	compare_user(lookup, slurmconf_user(&lookup->pass->site->slurmconf), "SlurmUser");
	for (size_t index = 0; index < config->exempt_users.count; index++)
		compare_user(lookup, config->exempt_users.items[index], "in exempt_users");
	if (config->exempt_groups.count > 0)
		compare_groups(lookup, &config->exempt_groups);
	if (config->subuids && lookup->account->standing == ORDINARY)
		add_subordinate_ids(lookup);
	return 0;
}

static bool needs_name_service(const struct pass *pass)
{
	const struct config *config = pass->config;

	return config->exempt_users.count > 0 || config->exempt_groups.count > 0 ||
	       config->subuids || strcmp(slurmconf_user(&pass->site->slurmconf), "root") != 0;
}

static int ask_in_child(const struct pass *pass, const struct job *job, struct account *account)
{
	struct lookup lookup = { .pass = pass,
				 .uid = job->uid,
				 .account = shared_alloc(sizeof(*account)) };
	if (!lookup.account)
		return -ENOMEM;

	*lookup.account = *account;
	(void)text_copy(lookup.name, sizeof(lookup.name), job->user);
	int rc = child_call(ask_name_service, &lookup,
			    deadline_earlier(pass->deadline, deadline_in(LOOKUP_PATIENCE_MS)));
	if (rc == 0)
		*account = *lookup.account;
	shared_free(lookup.account, sizeof(*account));
	return rc;
}

void account_look_up(const struct pass *pass, const struct job *job, struct account *account)
{
	int rc = 0;

	*account = (struct account){ .uids = uid_set_of(job->uid) };
	if (account_is_plainly_exempt(pass->config, job->uid, account->why)) {
		account->standing = EXEMPT;
	} else if (pass->site->slurmconf_error < 0) {
		account->standing = STANDING_UNKNOWN;
		(void)text_printed(account->why, "cannot read SlurmUser from slurm.conf: %s",
				   strerror(-pass->site->slurmconf_error));
	} else if (needs_name_service(pass) && (rc = ask_in_child(pass, job, account)) < 0) {
		account->standing = STANDING_UNKNOWN;
		(void)text_printed(account->why, "the name service did not answer: %s",
				   strerror(-rc));
	}
}

bool account_is_subordinate(uid_t uid)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, "/etc/subuid", SUBUID_FILE_MAX, &text);
	if (length < 0)
		return length != -ENOENT;

	char *rest = text;
	for (char *line; (line = strsep(&rest, "\n"));) {
		id_t first;
		id_t count;
		(void)strsep(&line, ":");
		const char *first_text = strsep(&line, ":");
		if (line && parse_id(first_text, &first) && parse_id(line, &count) &&
		    uid >= first && uid - first < count)
			return true;
	}
	return false;
}
