#include "evict/eviction.h"

#include <sys/wait.h>
#include <unistd.h>

#include "sys/signals.h"
#include "sys/text.h"

struct eviction eviction_here(enum eviction_reason reason, int rank)
{
	struct eviction eviction = { .reason = reason, .rank = rank };

	(void)gethostname(eviction.host, sizeof(eviction.host) - 1);
	return eviction;
}

struct eviction eviction_by_signal(const struct signalfd_siginfo *info, int rank)
{
	struct eviction eviction = eviction_here(EVICTION_SIGNAL, rank);

	eviction.signal = (int)info->ssi_signo;
	eviction.sender = (int)info->ssi_pid;
	return eviction;
}

char *eviction_describe(char buffer[static EVICTION_TEXT_MAX], const struct eviction *eviction)
{
	static const struct {
		const char *what;
		const char *before_rank;
	} words[] = {
		[EVICTION_NONE] = { "nothing", "at" },
		[EVICTION_SIGNAL] = { "", "to" },
		[EVICTION_LIMIT] = { "the coming time limit", "of" },
		[EVICTION_REQUEST] = { "--request", "to" },
		[EVICTION_LOST] = { "a lost member", "at" },
		[EVICTION_ABSENT] = { "a member that never started", "at" },
		[EVICTION_FOLDER] = { "the loss of the gang's folder", "by" },
	};
	const size_t size = EVICTION_TEXT_MAX;

	(void)text_format(buffer, size, "%s%s", words[eviction->reason].what,
			  eviction->reason == EVICTION_SIGNAL ? SIGNAL_TEXT(eviction->signal) : "");
	if (eviction->sender != 0)
		(void)text_append(buffer, size, " from pid %d", eviction->sender);
	if (eviction->rank != NO_RANK)
		(void)text_append(buffer, size, " %s rank %d", words[eviction->reason].before_rank,
				  eviction->rank);
	if (eviction->host[0])
		(void)text_append(buffer, size, " on %s", ESCAPED(eviction->host));
	return buffer;
}

const char *checkpoint_result_name(enum checkpoint_result result)
{
	static const char *const names[] = {
		[CHECKPOINT_NONE] = "not asked for",	  [CHECKPOINT_FINISHED] = "not needed",
		[CHECKPOINT_CONFIRMED] = "confirmed",	  [CHECKPOINT_FAILED] = "failed",
		[CHECKPOINT_UNHANDLED] = "never handled", [CHECKPOINT_TIMED_OUT] = "timed out",
	};

	return names[result];
}

char *wait_status_describe(char buffer[static EVICTION_TEXT_MAX], int wait_status)
{
	if (WIFSIGNALED(wait_status))
		(void)text_format(buffer, EVICTION_TEXT_MAX, "was killed by %s",
				  SIGNAL_TEXT(WTERMSIG(wait_status)));
	else
		(void)text_format(buffer, EVICTION_TEXT_MAX, "exited with code %d",
				  WEXITSTATUS(wait_status));
	return buffer;
}

int wait_status_code(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

uint32_t fnv1a(uint32_t hash, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (unsigned char)bytes[i]) * UINT32_C(16777619);
	return hash;
}
