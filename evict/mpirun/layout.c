#include "evict/mpirun/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "evict/eviction.h"
#include "evict/mpirun/stub.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

/*
 * The messages are words with a space after each:
 *
 *	first on host	SLOT HOST_HASH NAMESPACES_HASH DEV_SHM_HASH SESSION_PATH
 *	place		RANKS FIRST_ON_HOST OBSTACLE SESSION_PATH
 *	plan		FIRST_RANK RANKS DAEMON, and for the daemon's slot each slot that it serves
 */

/* What two slots compare. Each is a hash that fits a message's number. */
struct surroundings {
	int64_t host;
	int64_t namespaces;
	int64_t dev_shm;
};

/* Takes the next word off *TEXT. Returns -EBADMSG unless it is a number from 0 to MAX. */
static int64_t take_number(char **text, int64_t max)
{
	int64_t number = 0;

	return number_parse(strsep(text, " ") ?: "", 0, max, &number) < 0 ? -EBADMSG : number;
}

static int take_session(char **text, struct session_dir *session)
{
	return text_copy(session->path, sizeof(session->path), strsep(text, " ") ?: "");
}

static int64_t hash_files(const char *const paths[])
{
	char text[TEXT_MAX] = "";
	struct stat status;

	for (; *paths; paths++)
		if (stat(*paths, &status) == 0)
			(void)text_append(text, sizeof(text), "%ju:%ju ", (uintmax_t)status.st_dev,
					  (uintmax_t)status.st_ino);
	return (int64_t)(text_hash(text) >> 1);
}

static struct surroundings look_around(const char *host)
{
	/*
	 * A rank reaches its daemon through loopback, and its peers' memory by their pids and by
	 * System V ids.
	 */
	static const char *const namespaces[] = { "/proc/self/ns/net", "/proc/self/ns/pid",
						  "/proc/self/ns/user", "/proc/self/ns/ipc", NULL };
	char boot[64] = "";

	(void)file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
	return (struct surroundings){
		.host = (int64_t)(text_hash(TEXT("%s%s", boot, host)) >> 1),
		.namespaces = hash_files(namespaces),
		.dev_shm = hash_files((const char *const[]){ "/dev/shm", NULL }),
	};
}

static bool in_same_tree(const struct session_dir *one, const struct session_dir *other)
{
	return strncmp(one->path, other->path, strcspn(one->path + 1, "/") + 2) == 0;
}

/* TEXT is the message of the first slot on the host, which may be this one. */
static int compare_with_first(struct place *place, const struct surroundings *ours, char *text)
{
	struct session_dir session;
	struct surroundings theirs;

	int first = (int)take_number(&text, INT_MAX);
	theirs.host = take_number(&text, INT64_MAX);
	theirs.namespaces = take_number(&text, INT64_MAX);
	theirs.dev_shm = take_number(&text, INT64_MAX);
	if (first < 0 || take_session(&text, &session) < 0)
		return -EBADMSG;
	/* The message's name has room for only a part of the hash. */
	if (theirs.host != ours->host)
		return 0;

	place->first_on_host = first;
	/* If one of the two folders had to be made elsewhere, only the other may be visible. */
	if (theirs.namespaces != ours->namespaces)
		place->obstacle = OBSTACLE_NAMESPACES;
	else if (access(session.path, W_OK | X_OK) < 0 || !in_same_tree(&session, &place->session))
		place->obstacle = OBSTACLE_FOLDER;
	else if (theirs.dev_shm != ours->dev_shm)
		place->obstacle = OBSTACLE_DEV_SHM;
	return 0;
}

static int post_place(const struct mailbox *mailbox, int slot, struct place *place)
{
	const struct eviction here = eviction_here(EVICTION_NONE, slot);
	const struct surroundings ours = look_around(here.host);
	int name = (int)(ours.host % INT_MAX);
	char text[MESSAGE_TEXT_MAX];

	(void)message_post(mailbox, MESSAGE_HOST, slot, here.host);
	(void)text_format(text, sizeof(text), "%d %" PRId64 " %" PRId64 " %" PRId64 " %s ", slot,
			  ours.host, ours.namespaces, ours.dev_shm, place->session.path);

	int rc = message_post_first(mailbox, MESSAGE_FIRST_ON_HOST, name, text);
	if (rc == -EEXIST)
		rc = message_await(mailbox, MESSAGE_FIRST_ON_HOST, name, text);
	if (rc == 0)
		rc = compare_with_first(place, &ours, text);
	if (rc < 0)
		return rc;
	return message_post(mailbox, MESSAGE_PLACE, slot,
			    TEXT("%d %d %d %s ", place->ranks, place->first_on_host,
				 (int)place->obstacle, place->session.path));
}

static int await_place(const struct mailbox *mailbox, int slot, struct place *place)
{
	char text[MESSAGE_TEXT_MAX];
	char *rest = text;

	int rc = message_await(mailbox, MESSAGE_PLACE, slot, text);
	if (rc < 0)
		return rc;

	place->ranks = (int)take_number(&rest, INT_MAX);
	place->first_on_host = (int)take_number(&rest, INT_MAX);
	int obstacle = (int)take_number(&rest, OBSTACLE_NAMESPACES);
	if (place->ranks < 1 || place->first_on_host < 0 || obstacle < 0)
		return -EBADMSG;
	place->obstacle = (enum obstacle)obstacle;
	return take_session(&rest, &place->session);
}

/* SLOTS is the end of the plan's message. */
static int make_routes(const struct mailbox *mailbox, const struct session_dir *session,
		       char *slots)
{
	int local_rank = 0;
	int rc = 0;

	while (rc == 0 && slots && *slots) {
		struct place place;
		int slot = (int)take_number(&slots, INT_MAX);

		rc = slot < 0 ? slot : await_place(mailbox, slot, &place);
		for (int i = 0; rc == 0 && i < place.ranks; i++)
			rc = stub_route(session, local_rank++, &place.session);
	}
	return rc;
}

static int take_range(char **text, struct rank_range *range)
{
	range->first = (int)take_number(text, INT_MAX);
	range->count = (int)take_number(text, INT_MAX);
	return range->first < 0 || range->count < 0 ? -EBADMSG : 0;
}

int layout_join(const struct mailbox *mailbox, const struct session_dir *session, int slot,
		int ranks)
{
	struct place place = { .ranks = ranks, .first_on_host = slot, .session = *session };
	struct rank_range range;
	char text[MESSAGE_TEXT_MAX];
	char *rest = text;

	int rc = post_place(mailbox, slot, &place);
	if (rc == 0)
		rc = message_await(mailbox, MESSAGE_PLAN, slot, text);
	if (rc == 0)
		rc = take_range(&rest, &range);
	if (rc < 0)
		return rc;

	int daemon = (int)take_number(&rest, slot);
	return make_routes(mailbox, session, rest) ?: daemon;
}

int layout_collect(struct layout *layout, const struct mailbox *mailbox, int slots)
{
	*layout = (struct layout){ .places = calloc((size_t)slots, sizeof(struct place)) };
	if (!layout->places)
		return -ENOMEM;

	for (; layout->count < slots; layout->count++) {
		int rc = await_place(mailbox, layout->count, &layout->places[layout->count]);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static enum obstacle obstacle_of(const struct place *place, enum mpi_kind kind)
{
	/* Open MPI can be told where to keep its shared memory, and MPICH cannot. */
	bool harmless = place->obstacle == OBSTACLE_DEV_SHM && kind != MPI_MPICH;

	return harmless ? OBSTACLE_NONE : place->obstacle;
}

/* What keeps SLOT from the daemon of the EARLIER slot on its host. */
static enum obstacle obstacle_between(const struct layout *layout, int earlier, int slot,
				      enum mpi_kind kind)
{
	enum obstacle obstacle = MAX(obstacle_of(&layout->places[earlier], kind),
				     obstacle_of(&layout->places[slot], kind));

	/* Hydra gives a daemon only ranks in a row, and they must stay numbered slot by slot. */
	return MAX(obstacle,
		   kind == MPI_MPICH && earlier != slot - 1 ? OBSTACLE_ORDER : OBSTACLE_NONE);
}

/* The last slot before SLOT on the same host, or -1. */
static int previous_on_host(const struct layout *layout, int slot)
{
	int earlier = slot - 1;

	while (earlier >= 0 &&
	       layout->places[earlier].first_on_host != layout->places[slot].first_on_host)
		earlier--;
	return earlier;
}

void layout_plan(struct layout *layout, enum mpi_kind kind, bool daemon_per_slot)
{
	for (int slot = 0; slot < layout->count; slot++) {
		struct place *place = &layout->places[slot];
		int earlier = previous_on_host(layout, slot);

		place->daemon = slot;
		place->first_rank = layout->ranks;
		layout->ranks += place->ranks;
		place->daemon_ranks = place->ranks;
		layout->hosts += earlier < 0;
		if (earlier < 0)
			continue;

		enum obstacle obstacle = daemon_per_slot
						 ? OBSTACLE_OPTION
						 : obstacle_between(layout, earlier, slot, kind);
		if (obstacle == OBSTACLE_NONE) {
			place->daemon = layout->places[earlier].daemon;
			place->daemon_ranks = 0;
			layout->places[place->daemon].daemon_ranks += place->ranks;
			layout->interleaved |= earlier != slot - 1;
		} else if (obstacle > layout->obstacle) {
			layout->obstacle = obstacle;
			layout->obstructed_slot = slot;
		}
	}
}

static int publish_part(const struct layout *layout, const struct mailbox *mailbox, int slot)
{
	const struct place *place = &layout->places[slot];
	char text[MESSAGE_TEXT_MAX];

	int rc = text_format(text, sizeof(text), "%d %d %d ", place->first_rank, place->ranks,
			     place->daemon);
	for (int other = slot; rc == 0 && other < layout->count; other++)
		if (layout->places[other].daemon == slot)
			rc = text_append(text, sizeof(text), "%d ", other);
	return rc < 0 ? rc : message_post(mailbox, MESSAGE_PLAN, slot, text);
}

int layout_publish(const struct layout *layout, const struct mailbox *mailbox)
{
	int rc = 0;

	for (int slot = 0; rc == 0 && slot < layout->count; slot++)
		rc = publish_part(layout, mailbox, slot);
	return rc;
}

void layout_warn(const struct layout *layout, const struct installation *mpi)
{
	static const struct {
		const char *cause;
		const char *setting;
	} texts[] = {
		[OBSTACLE_ORDER] = { "MPICH needs their numbers to be in a row", NULL },
		[OBSTACLE_DEV_SHM] = { "each has its own /dev/shm", "MOUNT_PRIVATE_DEV_SHM" },
		[OBSTACLE_FOLDER] = { "they cannot reach each other's scratch folders",
				      "LVM_HIDE_MOUNT" },
		[OBSTACLE_NAMESPACES] = { "each has its own namespaces", "USE_PID_NAMESPACES" },
	};
	enum obstacle obstacle = layout->obstacle;
	int slot = layout->obstructed_slot;

	/* UCX finds its own way to shared memory, whichever daemon has started a rank. */
	if (obstacle <= OBSTACLE_OPTION || (mpi->uses_ucx && obstacle != OBSTACLE_NAMESPACES))
		return;

	const char *setting = texts[obstacle].setting;
	log_warning("slots %d and %d are on one host, but MPI cannot use its shared memory between "
		    "them, which is slower: %s; ask for fewer slots with more CPUs and give "
		    "--ranks-per-slot auto%s",
		    previous_on_host(layout, slot), slot, texts[obstacle].cause,
		    setting ? TEXT(", or have HTCondor's %s set to False", setting) : "");
}

int layout_find_ranks(const struct mailbox *mailbox, int slot, struct rank_range *range)
{
	char text[MESSAGE_TEXT_MAX];
	char *rest = text;

	int rc = message_fetch(mailbox, MESSAGE_PLAN, slot, text);
	return rc < 0 ? rc : take_range(&rest, range);
}

int layout_find_slot(const struct mailbox *mailbox, int slots, int rank)
{
	for (int low = 0, high = slots - 1; low <= high;) {
		int slot = (low + high) / 2;
		struct rank_range range;

		int rc = layout_find_ranks(mailbox, slot, &range);
		if (rc < 0)
			return rc;
		if (rank < range.first)
			high = slot - 1;
		else if (rank - range.first >= range.count)
			low = slot + 1;
		else
			return slot;
	}
	return -ENOENT;
}
