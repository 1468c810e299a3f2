/*
 * Run one sweep of lib/sweep, on a lab machine only.
 *
 *   sweep [OPTION]... processes USER | job ID | jobs | ipc USER | ipc-namespace FILE
 *                   | files USER FOLDER | age USER FOLDER | everything FOLDER
 *                   | make|remove|discard USER PATH | empty|count TRASH
 *
 *   -n  dry run                  -q  list no items          -s  with subordinate ids
 *   -g  grace in ms              -w  kill_wait in ms        -d  keep folders
 *   -k  a glob to keep           -t  the time now, in s     -m  max_age in s
 *   -x  a shell command to run when the first item is reported, while the sweep waits
 *
 * Prints "KIND, VERDICT: NAME" for each item, then the tally. Fails if the sweep does.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <pwd.h>
#include <string.h>
#include <sys/vfs.h>

#include "sweep/ipc.h"
#include "sweep/job_folder.h"
#include "sweep/process.h"
#include "sweep/trash.h"
#include "sweep/tree.h"
#include "sys/child.h"
#include "sys/scope.h"

enum {
	JOB_ID = 7,
};

struct request {
	struct sweep sweep;
	struct process_waits waits;
	struct policy policy;
	char *keep[2];
	bool subordinate;
	char *interruption;
	const char *user;
	struct uid_set uids;
	gid_t gid;
	const char *object; /* the last argument */
};

static void interrupt(char *command)
{
	char *argv[] = { "/bin/sh", "-ec", command, NULL };
	char output[512];

	if (child_run_program(argv, environ, DEADLINE_NEVER, output, sizeof(output)) != 0)
		errx(2, "%s: %s", command, output);
}

static bool print_item(const struct sweep_item *item, void *data)
{
	struct request *request = data;

	printf("%s, %s: %s\n", sweep_kind_name(item->kind), sweep_verdict_text(item->verdict),
	       item->name);
	if (request->interruption)
		interrupt(take_pointer(request->interruption));
	return true;
}

static void print_tally(const struct sweep_tally *tally)
{
	printf("total");
	for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++)
		if (tally->removed[kind] > 0)
			printf(" %s=%" PRIu64, sweep_kind_name(kind), tally->removed[kind]);
	printf("\nbytes %" PRIu64 "\n", tally->bytes);
	if (tally->mounts_left > 0)
		printf("mounts left %" PRIu64 "\n", tally->mounts_left);
	if (tally->failures > 0)
		printf("failures %" PRIu64 ", first %s: %s\n", tally->failures,
		       tally->first_failure.name, strerror(-tally->first_failure.error));
	for (size_t i = 0; i < tally->survivor_count && i < SWEEP_MAX_SURVIVORS; i++)
		printf("survivor %d (%s) in state %c for %us\n", tally->survivors[i].pid,
		       tally->survivors[i].command, tally->survivors[i].state,
		       tally->survivors[i].waited_s);
}

static bool may_be_in_a_job(int proc_fd, const struct proc_status *status, void *data)
{
	struct cgroup_name name;

	(void)status;
	(void)data;
	return cgroup_path_of_process(proc_fd, &name) != CGROUP_OUTSIDE;
}

static int run_processes(struct request *request)
{
	return process_end_of_user(&request->sweep, &request->uids, request->waits, may_be_in_a_job,
				   NULL);
}

static int run_job(struct request *request)
{
	auto_cgroup_jobs struct cgroup_jobs jobs;
	int rc = cgroup_jobs_list(&jobs);
	uint32_t id = (uint32_t)strtoul(request->object, NULL, 10);
	const struct cgroup_job *job = cgroup_jobs_find(&jobs, id, request->object, "n1");

	return rc == 0 && job ? process_end_of_job(&request->sweep, job, request->waits) : rc;
}

static int run_jobs(struct request *request)
{
	static const char *const layouts[] = { "none", "known", "unknown " };
	auto_cgroup_jobs struct cgroup_jobs jobs;
	int rc = cgroup_jobs_list(&jobs);

	printf("layout %s%s\n", layouts[jobs.layout], jobs.unknown);
	for (size_t i = 0; i < jobs.count && request->sweep.observer; i++)
		printf("%s uid=%d populated=%d\n", jobs.items[i].path, (int)jobs.items[i].name.uid,
		       cgroup_job_populated(&jobs.items[i]));
	return rc;
}

static int run_ipc(struct request *request)
{
	return ipc_remove_of_user(&request->sweep, &request->uids);
}

static int run_ipc_namespace(struct request *request)
{
	auto_close int fd = open(request->object, O_RDONLY | O_CLOEXEC);

	return ipc_remove_in_namespace(&request->sweep, fd);
}

static int sweep_tree(struct request *request, enum policy_rule rule)
{
	auto_place struct place root = PLACE_NONE;
	int rc = place_open(&root, request->object);

	request->policy.rule = rule;
	return rc < 0 ? rc : tree_sweep(&request->sweep, &root, &request->policy);
}

static int run_files(struct request *request)
{
	request->policy.uids = &request->uids;
	request->policy.groups = &request->gid;
	request->policy.group_count = 1;
	return sweep_tree(request, POLICY_BY_OWNER);
}

static bool is_in_set(uid_t uid, void *uids)
{
	return uid_set_has(uids, uid);
}

static int run_age(struct request *request)
{
	request->policy.may_age = is_in_set;
	request->policy.may_age_data = &request->uids;
	return sweep_tree(request, POLICY_BY_AGE);
}

static int run_everything(struct request *request)
{
	return sweep_tree(request, POLICY_EVERYTHING);
}

static struct job_folder folder_of(const struct request *request)
{
	return (struct job_folder){ .path = request->object,
				    .job_id = JOB_ID,
				    .uid = request->uids.uid,
				    .gid = request->gid,
				    .user = request->user };
}

static int run_make(struct request *request)
{
	struct job_folder folder = folder_of(request);
	auto_close int fd = job_folder_make(&folder);

	return fd;
}

static int run_remove(struct request *request)
{
	struct job_folder folder = folder_of(request);

	return job_folder_remove(&request->sweep, &folder);
}

static int run_discard(struct request *request)
{
	struct job_folder folder = folder_of(request);
	char trash[PATH_MAX];
	int rc = job_folder_discard(&request->sweep, &folder, trash);

	printf("trash %s\n", *trash ? trash : "none");
	return rc;
}

static void print_entry(uint32_t job_id, const struct sweep_tally *tally, void *data)
{
	(void)data;
	printf("job %" PRIu32 " ", job_id);
	print_tally(tally);
}

static int run_empty(struct request *request)
{
	int rc = trash_empty(request->object, print_entry, NULL);

	printf("left %d\n", rc);
	return rc;
}

static int run_count(struct request *request)
{
	int rc = trash_count(request->object);

	printf("count %d\n", rc);
	return rc;
}

static const struct command {
	const char *name;
	bool takes_user;
	int (*run)(struct request *request);
} commands[] = {
	{ "processes", true, run_processes },
	{ "job", false, run_job },
	{ "jobs", false, run_jobs },
	{ "ipc", true, run_ipc },
	{ "ipc-namespace", false, run_ipc_namespace },
	{ "files", true, run_files },
	{ "age", true, run_age },
	{ "everything", false, run_everything },
	{ "make", true, run_make },
	{ "remove", true, run_remove },
	{ "discard", true, run_discard },
	{ "empty", false, run_empty },
	{ "count", false, run_count },
};

static void take_option(struct request *request, int option)
{
	int64_t number = optarg ? strtoll(optarg, NULL, 10) : 0;

	if (option == 'n')
		request->sweep.mode = SWEEP_DRY_RUN;
	else if (option == 'q')
		request->sweep.observer = NULL;
	else if (option == 's')
		request->subordinate = true;
	else if (option == 'g')
		request->waits.grace_ms = number;
	else if (option == 'w')
		request->waits.kill_wait_ms = number;
	else if (option == 'd')
		request->policy.keep_folders = true;
	else if (option == 'k')
		request->keep[0] = optarg;
	else if (option == 't')
		request->policy.now_s = number;
	else if (option == 'm')
		request->policy.max_age_s = number;
	else if (option == 'x')
		request->interruption = optarg;
	else
		exit(2);
}

static int take_user(struct request *request, const char *name)
{
	const struct passwd *account = name ? getpwnam(name) : NULL;
	if (!account)
		errx(2, "no such user");

	request->user = name;
	request->uids = uid_set_of(account->pw_uid);
	request->gid = account->pw_gid;
	return request->subordinate ? uid_set_add_subordinate(&request->uids, name) : 0;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(commands); i++)
		if (strcmp(commands[i].name, name) == 0)
			return &commands[i];
	errx(2, "no such command");
}

/* A lab machine has a plain file there. */
static void require_lab(void)
{
	struct statfs fs;

	if (statfs("/proc/sys/vm/drop_caches", &fs) < 0 || fs.f_type == PROC_SUPER_MAGIC)
		errx(2, "this is not a lab machine");
}

int main(int argc, char **argv)
{
	struct sweep_tally tally = { 0 };
	struct request request = {
		.sweep = { SWEEP_ACT, &tally, print_item, .observer_data = &request },
		.waits = { .grace_ms = 100, .kill_wait_ms = 600000 },
		.policy.keep = request.keep,
	};

	require_lab();
	for (int option; (option = getopt(argc, argv, "+nqsg:w:dk:t:m:x:")) != -1;)
		take_option(&request, option);
	request.object = argv[argc - 1];

	const struct command *command = find_command(argv[optind]);
	int rc = command->takes_user ? take_user(&request, argv[optind + 1]) : 0;
	if (rc == 0)
		rc = command->run(&request);
	print_tally(&tally);
	if (rc < 0)
		errx(1, "%s", strerror(-rc));
	return 0;
}
