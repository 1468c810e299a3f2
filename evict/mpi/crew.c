#include "evict/mpi/crew.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "evict/mpi/trace.h"
#include "sys/scope.h"

int crew_open(struct crew *crew, const struct scratch *scratch, int size)
{
	auto_close int fd = scratch_listen(scratch);
	if (fd < 0)
		return fd;

	crew->entries = calloc((size_t)size, sizeof(*crew->entries));
	if (!crew->entries)
		return -ENOMEM;
	crew->listen_fd = take_fd(&fd);
	crew->size = size;
	return 0;
}

void crew_close(struct crew *crew)
{
	if (!crew->entries)
		return;

	for (int i = 0; i < crew->started; i++)
		close_fdp(&crew->entries[i].fd);
	close_fdp(&crew->listen_fd);
	free(crew->entries);
}

void crew_watch(const struct crew *crew, struct pollfd *watched)
{
	for (int i = 0; i < crew->size; i++) {
		bool running = i < crew->started && !crew->entries[i].ended;

		watched[i] = (struct pollfd){ running ? crew->entries[i].fd : -1, POLLIN, 0 };
	}
	watched[crew->size] = (struct pollfd){ crew->listen_fd, POLLIN, 0 };
}

static void admit(struct crew *crew)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	auto_close int fd = accept4(crew->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0 || crew->started == crew->size ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return;

	(void)send(fd, &crew->orders, sizeof(crew->orders), MSG_NOSIGNAL);
	crew->entries[crew->started++] =
		(struct crew_entry){ .fd = take_fd(&fd), .pid = peer.pid, .number = NO_RANK };
}

static void take_ending(struct crew *crew, struct crew_entry *entry,
			const struct rank_report *report)
{
	trace_verbose("rank %d %s", entry->number, WAIT_STATUS_TEXT(report->wait_status));
	entry->ended = true;
	crew->ended++;
	crew->save = MAX(crew->save, report->save);
	if (report->save != SAVE_NONE || crew->evicted)
		return;

	crew->failure = crew->failure ?: report->wait_status;
	close_fdp(&entry->fd);
}

/* The supervisor itself was killed, and took the program with it. */
static void take_silence(struct crew *crew, struct crew_entry *entry)
{
	const struct rank_report report = {
		.wait_status = W_EXITCODE(0, SIGKILL),
		.save = crew->evicted ? SAVE_FAILED : SAVE_NONE,
	};

	/* Only the first note counts, and each can wait for a stalled file server. */
	if (!crew->evicted && !crew->failure)
		rank_note(&crew->orders, entry->number, NOTE_CASUALTY,
			  WAIT_STATUS_TEXT(report.wait_status));
	take_ending(crew, entry, &report);
}

static void listen_to(struct crew *crew, struct crew_entry *entry)
{
	struct rank_report report;

	ssize_t length = recv(entry->fd, &report, sizeof(report), 0);
	if (length < 0 && errno == EAGAIN)
		return;

	if (length != sizeof(report)) {
		take_silence(crew, entry);
	} else if (report.ended) {
		take_ending(crew, entry, &report);
	} else {
		entry->number = report.number;
		trace_verbose("rank %d has started", entry->number);
	}
}

void crew_serve(struct crew *crew)
{
	admit(crew);
	for (int i = 0; i < crew->started; i++)
		if (!crew->entries[i].ended)
			listen_to(crew, &crew->entries[i]);
}

void crew_evict(struct crew *crew)
{
	if (crew->evicted)
		return;

	crew->evicted = true;
	for (int i = 0; i < crew->started; i++)
		if (!crew->entries[i].ended)
			(void)kill(crew->entries[i].pid, RANK_EVICTION_SIGNAL);
}

enum save_result crew_save(const struct crew *crew)
{
	return crew->ended < crew->size ? SAVE_NONE : MAX(crew->save, SAVE_FINISHED);
}

void crew_release(struct crew *crew)
{
	for (int i = 0; i < crew->started; i++)
		if (crew->entries[i].ended)
			close_fdp(&crew->entries[i].fd);
}
