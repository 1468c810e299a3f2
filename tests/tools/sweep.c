/*
 * Run a sweep in a way that no shipped program can be made to, on a lab machine only.
 *
 *   sweep [OPTION]... age USER FOLDER | everything FOLDER | processes USER | ipc USER
 *
 *   -n  dry run    -d  keep folders    -k  a glob to keep    -t  the time now    -m  max_age in s
 *
 * Prints "KIND, VERDICT: NAME" for each item, then the totals. Fails if the sweep does.
 */
#include <err.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <pwd.h>
#include <string.h>
#include <sys/vfs.h>

#include "cleanup/ipc.h"
#include "cleanup/processes.h"
#include "cleanup/tree.h"
#include "sys/scope.h"

static void print_item(const struct sweep_item *item, void *data)
{
	(void)data;
	printf("%s, %s: %s\n", sweep_kind_name(item->kind), sweep_verdict_text(item->verdict),
	       item->name);
}

static void print_tally(const struct sweep_tally *tally)
{
	printf("total");
	for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++)
		if (tally->removed[kind] > 0)
			printf(" %s=%" PRIu64, sweep_kind_name(kind), tally->removed[kind]);
	printf("\nbytes %" PRIu64 "\n", tally->bytes);
}

static int run(struct sweep *sweep, struct file_rule rule, const char *command, const char *user,
	       const char *folder)
{
	auto_safe_dir struct safe_dir root = SAFE_DIR_NONE;
	const struct passwd *account = getpwnam(user);
	struct uid_set uids = { .uid = account ? account->pw_uid : JOB_UID_UNKNOWN };

	if (strcmp(command, "processes") == 0)
		return processes_kill_user(sweep, &(struct config){ 0 }, &uids,
					   &(struct job_list){ 0 }, (struct kill_waits){ 0 });
	if (strcmp(command, "ipc") == 0)
		return ipc_remove_of_user(sweep, &uids);

	if (strcmp(command, "age") == 0)
		rule.uids = &uids;
	else if (strcmp(command, "everything") == 0)
		rule.kind = FILES_ALL;
	else
		errx(2, "no such command");
	return safe_dir_open(&root, folder) ?: tree_sweep(sweep, &root, NULL, &rule);
}

int main(int argc, char **argv)
{
	struct sweep_tally tally = { 0 };
	struct sweep sweep = { SWEEP_ACT, &tally, .observer = print_item };
	char *keep[2] = { NULL };
	struct file_rule rule = { FILES_BY_AGE, .keep = keep };
	struct statfs fs;

	/* A lab machine has a plain file there. */
	if (statfs("/proc/sys/vm/drop_caches", &fs) < 0 || fs.f_type == PROC_SUPER_MAGIC)
		errx(2, "this is not a lab machine");

	for (int option; (option = getopt(argc, argv, "+ndk:t:m:")) != -1;) {
		if (option == 'n')
			sweep.mode = SWEEP_DRY_RUN;
		else if (option == 'd')
			rule.keep_folders = true;
		else if (option == 'k')
			keep[0] = optarg;
		else if (option == 't')
			rule.now_s = strtoll(optarg, NULL, 10);
		else if (option == 'm')
			rule.max_age_s = strtoll(optarg, NULL, 10);
		else
			exit(2);
	}
	if (argc - optind < 2)
		errx(2, "a command and its arguments are needed");

	int rc = run(&sweep, rule, argv[optind], argv[optind + 1], argv[argc - 1]);
	print_tally(&tally);
	if (rc < 0)
		errx(1, "%s", strerror(-rc));
	return 0;
}
