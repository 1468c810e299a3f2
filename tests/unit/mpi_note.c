#include "evict/mpi/note.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "evict/gang/lockdir.h"

#define COMMAND_FILE "mpi.5.command.2"

static struct notes notes = { .folder = "/tmp/tidynode-test.XXXXXX", .token = 5 };
static char text[NOTE_TEXT_MAX];

static void post_a_command(void)
{
	cr_assert(mkdtemp(notes.folder) && chdir(notes.folder) == 0);
	cr_assert_eq(note_post(&notes, NOTE_COMMAND, 2, "A=\"b\\c\";\norted"), 0);
}

static void remove_folder(void)
{
	(void)lockdir_remove(notes.folder);
}

TestSuite(mpi_note, .init = post_a_command, .fini = remove_folder);

Test(mpi_note, arrives_intact)
{
	cr_assert_eq(note_await(&notes, NOTE_COMMAND, 2, text), 0);
	cr_assert_str_eq(text, "A=\"b\\c\";\norted");
}

Test(mpi_note, is_not_seen_by_another_slot_or_attempt)
{
	cr_assert_eq(note_fetch(&notes, NOTE_COMMAND, 1, text), -ENOENT);
	notes.token++;
	cr_assert_eq(note_fetch(&notes, NOTE_COMMAND, 2, text), -ENOENT);
}

Test(mpi_note, is_not_believed_until_it_is_whole)
{
	struct stat status;

	cr_assert(stat(COMMAND_FILE, &status) == 0 &&
		  truncate(COMMAND_FILE, status.st_size - 6) == 0);
	cr_assert_eq(note_fetch(&notes, NOTE_COMMAND, 2, text), -EAGAIN);
}

Test(mpi_note, is_refused_if_others_can_write_it)
{
	cr_assert_eq(chmod(COMMAND_FILE, 0620), 0);
	cr_assert_eq(note_await(&notes, NOTE_COMMAND, 2, text), -EPERM);
}

Test(mpi_note, is_refused_if_it_is_another_users)
{
	if (chown(COMMAND_FILE, geteuid() + 1, (gid_t)-1) < 0)
		cr_skip_test("only root can give a file away");
	cr_assert_eq(note_await(&notes, NOTE_COMMAND, 2, text), -EPERM);
}

Test(mpi_note, is_refused_if_it_is_a_link)
{
	cr_assert_eq(symlink(COMMAND_FILE, "mpi.5.command.3"), 0);
	cr_assert_eq(note_await(&notes, NOTE_COMMAND, 3, text), -ELOOP);
}

Test(mpi_note, keeps_the_first_ending)
{
	note_ending(&notes, NOTE_CAUSE, "rank 4", 2, "crashed");
	note_ending(&notes, NOTE_CAUSE, "rank 0", 0, "crashed too");
	cr_assert_eq(note_fetch(&notes, NOTE_CAUSE, WHOLE_JOB, text), 0);
	cr_assert_eq(strstr(text, "rank 4 on slot 2 ("), text);
}
