#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "evict/gang/lockdir.h"
#include "fake_root.h"
#include "sys/scope.h"

static const struct lockfile sample = { .token = 42,
					.beat = 7,
					.rank = 3,
					.host = "n1\nstate lost",
					.state = MEMBER_SAVED,
					.result = CHECKPOINT_CONFIRMED,
					.eviction = { EVICTION_SIGNAL, 15, 99, 2, "n3" } };

TestSuite(gang_files, .init = fake_root_make, .fini = fake_root_remove);

static int open_gang(void)
{
	int fd = lockdir_open(fake_path("/new/parents/gang"), LOCKDIR_CREATE);

	cr_assert_geq(fd, 0);
	return fd;
}

Test(gang_files, read_back_what_was_written)
{
	auto_close int fd = open_gang();
	struct lockfile file;

	cr_assert_eq(lockdir_write(fd, LOCKFILE_MEMBER, LOCKDIR_CREATE, &sample), 0);
	cr_assert_eq(lockdir_read(fd, LOCKFILE_MEMBER, 3, LOCKDIR_EXISTING, &file), 0);

	cr_assert_eq(file.state, MEMBER_SAVED);
	cr_assert_str_eq(file.host, sample.host);
	cr_assert_eq(file.eviction.sender, 99);
}

Test(gang_files, hold_the_longest_names)
{
	struct lockfile file = { .token = INT64_MAX, .beat = INT64_MAX, .attempt = INT_MAX };
	struct record record;

	memset(file.job, 'j', sizeof(file.job) - 1);
	memset(file.host, '\\', sizeof(file.host) - 1);
	memcpy(file.eviction.host, file.host, sizeof(file.host));
	memcpy(file.loss.host, file.host, sizeof(file.host));

	cr_assert_eq(lockfile_format(&record, LOCKFILE_LEADER, &file), 0);
}

Test(gang_files, a_read_that_met_a_write_is_never_taken_for_a_third_text)
{
	static struct record old, new, torn;
	struct lockfile later = sample;
	struct lockfile file;

	later.beat = 8;
	later.eviction.rank = 5;
	cr_assert_eq(lockfile_format(&old, LOCKFILE_MEMBER, &sample), 0);
	cr_assert_eq(lockfile_format(&new, LOCKFILE_MEMBER, &later), 0);

	for (size_t cut = 0; cut < LOCKFILE_BYTES; cut++) {
		torn = old;
		memcpy(torn.text, new.text, cut);
		if (lockfile_parse(&torn, LOCKFILE_MEMBER, &file) == 0)
			cr_assert_eq(file.beat == 8, file.eviction.rank == 5, "cut at %zu", cut);
	}
}

Test(gang_files, the_first_notice_of_an_attempt_stands)
{
	auto_close int fd = open_gang();
	struct lockfile second = sample;
	struct lockfile file;

	second.eviction.rank = 5;
	cr_assert_eq(lockdir_post(fd, LOCKFILE_EVICTION, &sample), 0);
	cr_assert_eq(lockdir_post(fd, LOCKFILE_EVICTION, &second), -EEXIST);
	cr_assert_eq(lockdir_read(fd, LOCKFILE_EVICTION, 0, LOCKDIR_EXISTING, &file), 0);
	cr_assert_eq(file.eviction.rank, 2);

	second.token++;
	cr_assert_eq(lockdir_post(fd, LOCKFILE_EVICTION, &second), 0);
}

Test(gang_files, a_fifo_is_refused_without_waiting)
{
	auto_close int fd = open_gang();
	struct lockfile file;

	cr_assert_eq(mkfifoat(fd, "eviction", 0600), 0);

	cr_assert_eq(lockdir_read(fd, LOCKFILE_EVICTION, 0, LOCKDIR_CREATE, &file),
		     LOCKFILE_NOT_OWNED);
	cr_assert_eq(lockdir_write(fd, LOCKFILE_EVICTION, LOCKDIR_CREATE, &sample), -EPERM);
}

Test(gang_files, a_job_removes_only_the_folders_that_its_steps_made)
{
	const struct lockfile leader = { .token = 1, .size = 1, .job = "walk" };
	auto_close int fd = lockdir_open(fake_path("/tidynode-walk.0"), LOCKDIR_CREATE);

	cr_assert_eq(lockdir_write(fd, LOCKFILE_LEADER, LOCKDIR_CREATE, &leader), 0);
	fake_file("/tidynode-walk.notes/leader", "of the walking club\n");

	lockdir_remove_steps(fake_path("/tidynode-walk.batch"), "walk");

	cr_assert_eq(access(fake_path("/tidynode-walk.0"), F_OK), -1);
	cr_assert_eq(access(fake_path("/tidynode-walk.notes/leader"), F_OK), 0);
}

Test(gang_files, leave_no_lock_when_a_notice_cannot_be_written)
{
	auto_close int fd = open_gang();

	cr_assert_eq(symlinkat("elsewhere", fd, "eviction"), 0);
	cr_assert_eq(lockdir_post(fd, LOCKFILE_EVICTION, &sample), -EPERM);
	cr_assert_eq(unlinkat(fd, "eviction", 0), 0);

	cr_assert_eq(lockdir_post(fd, LOCKFILE_EVICTION, &sample), 0);
}
