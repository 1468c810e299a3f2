#include "cleanup/exempt.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "sys/child.h"
#include "sys/scope.h"
#include "sys/units.h"

#define SUBUID_FILE "/etc/subuid"

enum {
	LOOKUP_LIMIT_MS = 5000,
	MAX_GROUPS = 65536,
	SUBUID_MAX_BYTES = 64 << 20,
	LINE_SIZE = 512,
	MAX_ANCESTORS = 64,
	MAX_ATTEMPTS = 3,
};

/* Subordinate ids. */

struct grant {
	char owner[LINE_SIZE];
	struct uid_range range;
};

/* OWNER:FIRST:COUNT */
static bool parse_grant(const char *line, size_t length, struct grant *grant)
{
	if (length >= sizeof(grant->owner))
		return false;
	(void)text_copy(grant->owner, length + 1, line);

	char *rest = grant->owner;
	(void)strsep(&rest, ":");
	const char *first_text = strsep(&rest, ":");
	int64_t first;
	int64_t count;
	if (!rest || number_parse(first_text, 0, UINT32_MAX, &first) < 0 ||
	    number_parse(rest, 1, UINT32_MAX - first, &count) < 0)
		return false;

	grant->range = (struct uid_range){ (uid_t)first, (uid_t)(first + count - 1) };
	return true;
}

static bool next_grant(const char **text, struct grant *grant)
{
	while (**text) {
		const char *line = *text;
		size_t length = strcspn(line, "\n");

		*text += length + (line[length] == '\n');
		if (*line != '#' && parse_grant(line, length, grant))
			return true;
	}
	return false;
}

static bool is_for(const struct grant *grant, uid_t uid, const char *name)
{
	int64_t number;

	return (name && strcmp(grant->owner, name) == 0) ||
	       number_parse(grant->owner, uid, uid, &number) == 0;
}

int uid_set_parse_subordinate(struct uid_set *set, const char *name, const char *text)
{
	struct uid_set wider = *set;
	struct grant grant;

	for (const char *at = text; next_grant(&at, &grant);) {
		if (!is_for(&grant, set->uid, name))
			continue;
		if (grant.range.first == 0)
			return -ENOTUNIQ;
		if (wider.range_count == UID_SET_MAX_RANGES)
			return -E2BIG;
		wider.ranges[wider.range_count++] = grant.range;
	}
	for (const char *at = text; next_grant(&at, &grant);)
		if (!is_for(&grant, set->uid, name) && uid_set_overlaps(&wider, grant.range))
			return -ENOTUNIQ;

	*set = wider;
	return 0;
}

static bool holds_another_account(const struct uid_set *set)
{
	const struct passwd *account;

	setpwent();
	do
		account = getpwent();
	while (account && (account->pw_uid == set->uid || !uid_set_has(set, account->pw_uid)));
	endpwent();
	return account != NULL;
}

int uid_set_add_subordinate(struct uid_set *set, const char *name)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, SUBUID_FILE, SUBUID_MAX_BYTES, &text);
	if (length < 0)
		return length == -ENOENT ? 0 : (int)length;

	struct uid_set wider = *set;
	int rc = uid_set_parse_subordinate(&wider, name, text);
	if (rc < 0)
		return rc;
	if (wider.range_count > 0 && holds_another_account(&wider))
		return -ENOTUNIQ;

	*set = wider;
	return 0;
}

bool exempt_is_subordinate(uid_t uid)
{
	auto_free char *text = NULL;
	struct grant grant;

	ssize_t length = file_load(AT_FDCWD, SUBUID_FILE, SUBUID_MAX_BYTES, &text);
	if (length < 0)
		return length != -ENOENT;

	for (const char *at = text; next_grant(&at, &grant);)
		if (grant.range.first <= uid && uid <= grant.range.last)
			return true;
	return false;
}

/* The name service. */

struct lookup {
	struct user_facts facts;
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

static void note_failure(struct lookup *lookup, const char *failure)
{
	if (!lookup->facts.failure[0])
		(void)text_copy(lookup->facts.failure, TEXT_MAX, failure);
}

/* A name service that is down says "no such user" too, so that proves nothing by itself. */
static bool is_user(struct lookup *lookup, const char *user)
{
	id_t uid;
	bool known = parse_id(user, &uid);
	const struct passwd *entry = known ? NULL : getpwnam(user);

	if (entry) {
		uid = entry->pw_uid;
		known = true;
	}
	if (!known && !lookup->name[0])
		note_failure(lookup, TEXT("cannot look up uid %u or user %s", lookup->facts.uid,
					  ESCAPED(user)));
	return strcmp(user, lookup->name) == 0 || (known && uid == lookup->facts.uid);
}

static bool is_in_group(struct lookup *lookup, const char *group, const gid_t *groups,
			int group_count)
{
	id_t gid = (id_t)-1;
	bool member = false;
	/* Even a number is looked up, since getgrouplist() does not say when it reached no server.
	 */
	const struct group *entry = parse_id(group, &gid) ? getgrgid(gid) : getgrnam(group);

	if (entry) {
		gid = entry->gr_gid;
		for (char *const *name = entry->gr_mem; *name; name++)
			member |= strcmp(*name, lookup->name) == 0;
	} else {
		note_failure(lookup, TEXT("cannot look up group %s", ESCAPED(group)));
	}
	for (int i = 0; i < group_count; i++)
		member |= groups[i] == gid;
	return member;
}

static const char *find_exempt_group(struct lookup *lookup, const struct config_list *exempt)
{
	int count = MAX_GROUPS;
	auto_free gid_t *groups = calloc(MAX_GROUPS, sizeof(*groups));

	if (!groups || !lookup->has_entry ||
	    getgrouplist(lookup->name, lookup->gid, groups, &count) < 0) {
		note_failure(lookup,
			     TEXT("cannot look up the groups of uid %u", lookup->facts.uid));
		return NULL;
	}
	for (size_t i = 0; i < exempt->count; i++)
		if (is_in_group(lookup, exempt->items[i], groups, count))
			return exempt->items[i];
	return NULL;
}

static void add_subordinate_ids(const char *name, struct account *account)
{
	int rc = uid_set_add_subordinate(&account->uids, name[0] ? name : NULL);

	if (rc == -ENOTUNIQ) {
		(void)text_printed(
			account->why,
			"subordinate ids overlap another user's, so what they own stays");
	} else if (rc < 0) {
		account->exemption = EXEMPTION_UNKNOWN;
		(void)text_printed(account->why, "cannot read " SUBUID_FILE ": %s", strerror(-rc));
	}
}

static void ask_name_service(const struct run *run, const struct job *job, struct account *account)
{
	const struct config *config = run->config;
	const struct passwd *entry = getpwuid(job->uid);
	struct lookup lookup = { .facts.uid = job->uid,
				 .has_entry = entry,
				 .gid = entry ? entry->pw_gid : 0 };

	(void)text_copy(lookup.name, sizeof(lookup.name), entry ? entry->pw_name : job->user);
	lookup.facts.is_slurm_user = is_user(&lookup, slurmconf_user(&run->settings->slurmconf));
	for (size_t i = 0; i < config->exempt_users.count; i++)
		lookup.facts.in_exempt_users |= is_user(&lookup, config->exempt_users.items[i]);
	if (config->exempt_groups.count > 0)
		lookup.facts.exempt_group = find_exempt_group(&lookup, &config->exempt_groups);

	account->exemption = rules_judge_user(config, &lookup.facts, account->why);
	if (config->subuids && account->exemption == NOT_EXEMPT)
		add_subordinate_ids(lookup.name, account);
}

static bool needs_name_service(const struct run *run)
{
	const struct config *config = run->config;

	return config->exempt_users.count > 0 || config->exempt_groups.count > 0 ||
	       config->subuids || strcmp(slurmconf_user(&run->settings->slurmconf), "root") != 0;
}

/* The name service can hang, so it is asked in a child. */
static int ask_in_child(const struct run *run, const struct job *job, struct account *account)
{
	struct account *answer = shared_alloc(sizeof(*answer));
	struct child child;
	if (!answer)
		return -ENOMEM;

	*answer = *account;
	int rc = child_fork(&child);
	if (rc == 0) {
		ask_name_service(run, job, answer);
		child_exit(0);
	}
	if (rc > 0)
		rc = child_wait(&child,
				deadline_earlier(run->deadline, deadline_in(LOOKUP_LIMIT_MS)));
	(void)child_kill(&child);
	if (rc == 0)
		*account = *answer;
	shared_free(answer, sizeof(*answer));
	return rc;
}

void exempt_look_up(const struct run *run, const struct job *job, struct account *account)
{
	int rc = 0;

	*account = (struct account){ .uids.uid = job->uid };
	if (rules_uid_is_exempt(run->config, job->uid, account->why)) {
		account->exemption = EXEMPT;
	} else if (run->settings->slurmconf_error < 0) {
		account->exemption = EXEMPTION_UNKNOWN;
		(void)text_printed(account->why, "cannot read SlurmUser from slurm.conf: %s",
				   strerror(-run->settings->slurmconf_error));
	} else if (needs_name_service(run) && (rc = ask_in_child(run, job, account)) < 0) {
		account->exemption = EXEMPTION_UNKNOWN;
		(void)text_printed(account->why, "the name service did not answer: %s",
				   strerror(-rc));
	}
}

/* Protected processes. Results are an enum protection or -errno. */

static int protection_of_container(const struct config *config, enum condor_jobs *condor)
{
	auto_pids struct pids pids = { 0 };
	struct proc_status status;

	if (*condor == CONDOR_NOT_ASKED) {
		int rc = proc_list(&pids);
		if (rc < 0)
			return rc;
		*condor = CONDOR_IDLE;
	}
	for (size_t i = 0; *condor == CONDOR_IDLE && i < pids.count; i++) {
		auto_close int proc_fd = proc_open_status(pids.items[i], &status);
		if (proc_fd >= 0 && rules_is_condor_starter(config, &status))
			*condor = CONDOR_BUSY;
	}
	return *condor == CONDOR_BUSY ? PROTECTED_BY_CONDOR : UNPROTECTED;
}

static int ask_ancestors(const struct config *config, const struct proc_status *process,
			 enum condor_jobs *condor)
{
	struct proc_status ancestor = *process;
	int protection = UNPROTECTED;

	for (int depth = 0; !protection && depth < MAX_ANCESTORS && ancestor.parent > 1; depth++) {
		auto_close int proc_fd = proc_open_status(ancestor.parent, &ancestor);
		if (proc_fd < 0)
			return proc_fd;
		protection = (int)rules_protection_by_ancestor(config, process, &ancestor);
		if (!protection && process->uid != 0 && rules_is_container_shim(&ancestor))
			protection = protection_of_container(config, condor);
	}
	return protection;
}

/* An ancestor that exits meanwhile has left its children to another, so the search starts again. */
static int protection_by_ancestors(const struct config *config, int proc_fd,
				   struct proc_status status, enum condor_jobs *condor)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		int rc = ask_ancestors(config, &status, condor);
		if (rc != -ESRCH)
			return rc;

		rc = proc_status_read(proc_fd, &status);
		if (rc < 0)
			return rc == -ESRCH ? UNPROTECTED : rc;
	}
	return UNPROTECTED;
}

int exempt_find_protection(const struct config *config, int proc_fd,
			   const struct proc_status *status, enum condor_jobs *condor)
{
	int protection = protection_by_ancestors(config, proc_fd, *status, condor);
	if (protection != UNPROTECTED ||
	    (config->protect_cgroups.count == 0 && config->logins != CONFIG_LOGINS_KEEP))
		return protection;

	auto_free char *text = NULL;
	int rc = cgroup_path_read(proc_fd, &text);
	if (rc < 0)
		return rc == -ESRCH ? UNPROTECTED : rc;
	return (int)rules_protection_by_cgroups(config, text);
}
