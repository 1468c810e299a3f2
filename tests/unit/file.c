#include <errno.h>
#include <fcntl.h>

#include "fake_root.h"
#include "sys/file.h"
#include "sys/scope.h"

TestSuite(file, .init = fake_root_make, .fini = fake_root_remove);

Test(file, reads_up_to_its_limit_and_no_more)
{
	auto_free char *text = NULL;
	char buffer[5];

	fake_file("/five", "12345");
	cr_assert_eq(file_read(AT_FDCWD, fake_path("/five"), buffer, sizeof(buffer)), -EFBIG);
	cr_assert_eq(file_load(AT_FDCWD, fake_path("/five"), 4, &text), -EFBIG);
	cr_assert_eq(file_load(AT_FDCWD, "/dev/zero", 100000, &text), -EFBIG);
	cr_assert_eq(file_load(AT_FDCWD, fake_path("/five"), 5, &text), 5);
	cr_assert_str_eq(text, "12345");
}

Test(file, does_not_wait_on_a_fifo)
{
	char buffer[8];

	cr_assert_eq(mkfifo(fake_path("/fifo"), 0600), 0);
	cr_assert_eq(file_read(AT_FDCWD, fake_path("/fifo"), buffer, sizeof(buffer)), 0);
}

Test(file, replaces_a_link_and_not_what_it_points_to)
{
	auto_close int dir_fd = open(fake_root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char buffer[8];

	fake_file("/target", "old");
	cr_assert_eq(symlinkat("target", dir_fd, "name"), 0);
	cr_assert_eq(symlinkat("target", dir_fd, TEXT(".%d.name", getpid())), 0);
	cr_assert_eq(file_replace(dir_fd, "name", "new", 3, 0600, FILE_DURABLE), 0);

	cr_assert_eq(file_read(dir_fd, "name", buffer, sizeof(buffer)), 3);
	cr_assert_str_eq(buffer, "new");
	cr_assert_eq(file_read(dir_fd, "target", buffer, sizeof(buffer)), 3);
	cr_assert_str_eq(buffer, "old");
}
