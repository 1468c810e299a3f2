#include "evict/mpirun/message.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "evict/gang/lockdir.h"

#define COMMAND_FILE "mpi.5.command.2"

static struct mailbox mailbox = { .folder = "/tmp/tidynode-test.XXXXXX", .token = 5 };
static char text[MESSAGE_TEXT_MAX];

static void post_a_command(void)
{
	cr_assert(mkdtemp(mailbox.folder) && chdir(mailbox.folder) == 0);
	cr_assert_eq(message_post(&mailbox, MESSAGE_COMMAND, 2, "A=\"b\\c\";\norted"), 0);
}

static void remove_folder(void)
{
	(void)lockdir_remove(mailbox.folder);
}

TestSuite(mpirun_message, .init = post_a_command, .fini = remove_folder);

Test(mpirun_message, arrives_intact)
{
	cr_assert_eq(message_await(&mailbox, MESSAGE_COMMAND, 2, text), 0);
	cr_assert_str_eq(text, "A=\"b\\c\";\norted");
}

Test(mpirun_message, is_not_seen_by_another_slot_or_attempt)
{
	cr_assert_eq(message_fetch(&mailbox, MESSAGE_COMMAND, 1, text), -ENOENT);
	mailbox.token++;
	cr_assert_eq(message_fetch(&mailbox, MESSAGE_COMMAND, 2, text), -ENOENT);
}

Test(mpirun_message, is_not_used_until_it_is_whole)
{
	struct stat status;

	cr_assert(stat(COMMAND_FILE, &status) == 0 &&
		  truncate(COMMAND_FILE, status.st_size - 6) == 0);
	cr_assert_eq(message_fetch(&mailbox, MESSAGE_COMMAND, 2, text), -EAGAIN);
}

Test(mpirun_message, is_refused_if_others_can_write_it)
{
	cr_assert_eq(chmod(COMMAND_FILE, 0620), 0);
	cr_assert_eq(message_await(&mailbox, MESSAGE_COMMAND, 2, text), -EPERM);
}

Test(mpirun_message, is_refused_if_it_is_another_users)
{
	if (chown(COMMAND_FILE, geteuid() + 1, (gid_t)-1) < 0)
		cr_skip_test("only root can give a file away");
	cr_assert_eq(message_await(&mailbox, MESSAGE_COMMAND, 2, text), -EPERM);
}

Test(mpirun_message, is_refused_if_it_is_a_link)
{
	cr_assert_eq(symlink(COMMAND_FILE, "mpi.5.command.3"), 0);
	cr_assert_eq(message_await(&mailbox, MESSAGE_COMMAND, 3, text), -ELOOP);
}

Test(mpirun_message, keeps_the_first_ending)
{
	message_post_ending(&mailbox, MESSAGE_PRIMARY_FAILURE, "rank 4", 2, "crashed");
	message_post_ending(&mailbox, MESSAGE_PRIMARY_FAILURE, "rank 0", 0, "crashed too");
	cr_assert_eq(message_fetch(&mailbox, MESSAGE_PRIMARY_FAILURE, WHOLE_JOB, text), 0);
	cr_assert_eq(strstr(text, "rank 4 on slot 2 ("), text);
}
