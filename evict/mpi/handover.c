#include "evict/mpi/handover.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "evict/eviction.h"
#include "evict/mpi/environment.h"
#include "evict/mpi/trace.h"
#include "sys/log.h"
#include "sys/units.h"

#define FOLDER_VARIABLE "TIDYNODE_MPIRUN_FOLDER"
#define TOKEN_VARIABLE "TIDYNODE_MPIRUN_TOKEN"

enum {
	EXIT_NO_HANDOVER = 255 /* as ssh */
};

int handover_announce(const struct notes *notes)
{
	int rc = environment_set(FOLDER_VARIABLE, notes->folder);

	return rc < 0 ? rc : environment_set_number(TOKEN_VARIABLE, notes->token);
}

static int find_notes(struct notes *notes)
{
	const char *folder = getenv(FOLDER_VARIABLE);
	const char *token = getenv(TOKEN_VARIABLE);

	if (!folder || !token || number_parse(token, INT64_MIN, INT64_MAX, &notes->token) < 0)
		return -EINVAL;
	return text_copy(notes->folder, sizeof(notes->folder), folder);
}

/* Returns the command's exit code, or -errno. */
static int run_in_slot(int slot, char **words)
{
	struct notes notes;
	char text[NOTE_TEXT_MAX] = "";

	int rc = find_notes(&notes);
	for (; rc == 0 && *words; words++)
		rc = text_append(text, sizeof(text), "%s ", *words);
	if (rc == 0)
		rc = note_post(&notes, NOTE_COMMAND, slot, text);
	return rc < 0 ? rc : note_await_code(&notes, NOTE_EXIT, slot);
}

int handover_agent_main(int argc, char **argv)
{
	const char *number = argc > 2 ? text_after(argv[1], HANDOVER_HOST_PREFIX) : NULL;
	int64_t slot = 0;

	if (!number || number_parse(number, 0, INT_MAX, &slot) < 0) {
		log_error("mpirun asked for a host that is not a slot of this job");
		return EXIT_NO_HANDOVER;
	}
	/* Open MPI asks which shell is there. For bash it writes what any sh can run. */
	if (strcmp(argv[2], "echo $SHELL") == 0)
		return puts("/bin/bash") < 0;

	int rc = run_in_slot((int)slot, argv + 2);
	if (rc < 0)
		log_error("cannot hand slot %d its MPI daemon: %s", (int)slot, strerror(-rc));
	return rc < 0 ? EXIT_NO_HANDOVER : rc;
}

static int run_shell(char *command)
{
	char *argv[] = { "sh", "-c", command, NULL };
	pid_t pid = 0;
	int status = 0;

	trace_debug("starting the MPI daemon: %s", command);
	int error = posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ);
	if (error != 0)
		return -error;
	return waitpid(pid, &status, 0) < 0 ? -errno : wait_status_code(status);
}

int handover_serve(const struct notes *notes, int slot)
{
	char text[NOTE_TEXT_MAX];

	(void)note_post(notes, NOTE_HOST, slot, eviction_here(EVICTION_NONE, slot).host);
	int code = note_await(notes, NOTE_COMMAND, slot, text);
	if (code == 0)
		code = run_shell(text);
	if (code < 0) {
		log_error("cannot take the MPI daemon's command from %s: %s",
			  ESCAPED(notes->folder), strerror(-code));
		code = EXIT_NO_HANDOVER;
	}
	if (code != 0)
		note_ending(notes, NOTE_CASUALTY, "the MPI daemon", slot,
			    WAIT_STATUS_TEXT(W_EXITCODE(code, 0)));
	return note_post_code(notes, NOTE_EXIT, slot, code) < 0 ? EXIT_NO_HANDOVER : code;
}
