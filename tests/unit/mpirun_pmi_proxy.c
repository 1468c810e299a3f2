/* The test plays both the program and Hydra. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "evict/mpirun/abort.h"
#include "sys/deadline.h"
#include "sys/text.h"

#define ABORT "cmd=abort exitcode=7\n"

static struct pmi_proxy proxy;
static int program_fd;
static int hydra_fd;

static void connect_to_hydra(void)
{
	int ends[2];
	char number[16];

	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	program_fd = ends[0];
	hydra_fd = ends[1];
	(void)text_format(number, sizeof(number), "%d", program_fd);
	cr_assert_eq(setenv("PMI_FD", number, 1), 0);
}

TestSuite(mpirun_pmi_proxy, .init = connect_to_hydra, .timeout = 60);

static void say(int fd, const char *text)
{
	cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
}

static void assert_heard(int fd, int flags, const char *text)
{
	char heard[64] = "";

	cr_assert_geq(recv(fd, heard, sizeof(heard) - 1, flags), 0);
	cr_assert_str_eq(heard, text);
}

static void print_what_nobody_reads(int stream_fd)
{
	int ends[2];

	cr_assert(pipe2(ends, O_CLOEXEC) == 0 && dup2(ends[1], stream_fd) == stream_fd);
	say(stream_fd, "why\n");
}

Test(mpirun_pmi_proxy, other_requests_and_their_answers_do_not_wait_for_output)
{
	cr_assert_eq(pmi_proxy_start(&proxy, INT64_MAX), 0);
	print_what_nobody_reads(STDOUT_FILENO);
	say(program_fd, "cmd=barrier_in\n");
	assert_heard(hydra_fd, 0, "cmd=barrier_in\n");
	say(hydra_fd, "cmd=barrier_out\n");
	assert_heard(program_fd, 0, "cmd=barrier_out\n");
	pmi_proxy_stop(&proxy);
}

static void assert_abort_waits_for(int stream_fd)
{
	int64_t started_ms = monotonic_ms();

	cr_assert_eq(pmi_proxy_start(&proxy, 100), 0);
	print_what_nobody_reads(stream_fd);
	say(program_fd, ABORT);
	pmi_proxy_stop(&proxy);
	assert_heard(hydra_fd, MSG_DONTWAIT, ABORT);
	cr_assert_geq(monotonic_ms() - started_ms, 100);
}

Test(mpirun_pmi_proxy, an_abort_waits_for_output_but_not_for_ever)
{
	assert_abort_waits_for(STDOUT_FILENO);
}

Test(mpirun_pmi_proxy, an_abort_waits_for_errors_but_not_for_ever)
{
	assert_abort_waits_for(STDERR_FILENO);
}

Test(mpirun_pmi_proxy, the_program_hears_hydra_hang_up)
{
	cr_assert_eq(pmi_proxy_start(&proxy, 0), 0);
	cr_assert_eq(close(hydra_fd), 0);
	assert_heard(program_fd, 0, "");
	pmi_proxy_stop(&proxy);
}

Test(mpirun_pmi_proxy, hydra_hears_no_hang_up_while_the_process_lives)
{
	cr_assert_eq(pmi_proxy_start(&proxy, 0), 0);
	pmi_proxy_stop(&proxy);
	cr_assert_eq(poll(&(struct pollfd){ .fd = hydra_fd, .events = POLLIN }, 1, 0), 0);
}

Test(mpirun_pmi_proxy, a_rank_of_open_mpi_is_left_alone)
{
	cr_assert_eq(setenv("OMPI_COMM_WORLD_RANK", "0", 1), 0);
	cr_assert_eq(pmi_proxy_start(&proxy, 0), -ENOENT);
}
