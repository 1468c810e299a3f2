#include "evict/mpi/closing.h"

#include <stdlib.h>

#include "sys/log.h"
#include "sys/signals.h"
#include "sys/units.h"

/* Slot 0 speaks for the job, and another in its absence. */
static bool speaks(const struct slot *slot)
{
	const struct eviction *loss = course_loss(&slot->gang.view);

	return slot->course.first_slot || (loss && loss->rank == 0 && slot->gang.view.leading);
}

static void log_abort(const struct slot *slot)
{
	int rank = slot->relay.aborting_rank;
	int number = rank / slot->request.ranks_per_slot;
	char host[NOTE_TEXT_MAX];

	bool known = note_fetch(&slot->crew.orders.notes, NOTE_HOST, number, host) == 0;
	log_error("rank %d on slot %d (%s) called MPI_Abort", rank, number, known ? host : "?");
}

static void log_failure(const struct slot *slot, int wait_status)
{
	const struct notes *notes = &slot->crew.orders.notes;
	char text[NOTE_TEXT_MAX];
	char earlier[NOTE_TEXT_MAX];

	bool has_cause = note_fetch(notes, NOTE_CAUSE, WHOLE_JOB, text) == 0;
	if (!has_cause && note_fetch(notes, NOTE_CASUALTY, WHOLE_JOB, text) < 0)
		(void)text_format(text, sizeof(text), "the job %s", WAIT_STATUS_TEXT(wait_status));

	if (slot->relay.aborting_rank >= 0)
		log_abort(slot);
	else if (!has_cause && note_fetch(notes, NOTE_FIRST_EXIT, WHOLE_JOB, earlier) == 0)
		log_error("%s, perhaps without MPI_Finalize; %s", earlier, text);
	else
		log_error("%s", text);
}

static int report_end(struct slot *slot)
{
	if (!slot->course.first_slot)
		return EXIT_SUCCESS;

	attempts_write(&slot->attempts, SAVE_NONE);
	if (slot->course.save == SAVE_FINISHED && !slot->course.failed)
		return EXIT_SUCCESS;

	/* mpirun may have had to be killed, and MPICH's can exit 0 although a rank did not. */
	int status = slot->mpirun.wait_status ?: slot->gang.view.failure.wait_status ?: slot->failure;
	if (status != 0)
		log_failure(slot, status);

	int code = wait_status_code(status);
	return code == EXIT_MPI_EVICTED || (code != 0 && code == slot->request.evict.evicted_exit)
		       ? EXIT_FAILURE
		       : code;
}

static int report_no_start(const struct slot *slot)
{
	const struct gang_view *view = &slot->gang.view;
	const struct eviction *absent = course_loss(view);
	const char *folder = ESCAPED(slot->gang_config.folder);
	char missing[sizeof(view->missing)];

	if (!absent) {
		log_error(
			"the slots cannot meet in %s: start the job in a shared folder that you can "
			"write, or name one with --lock-dir",
			folder);
		return EXIT_CANNOT_START;
	}
	(void)text_format(missing, sizeof(missing), "%d", absent->rank);
	log_error("slot %s did not report within %s: see its error file, and check that all hosts "
		  "share the folder %s",
		  *view->missing ? view->missing : missing,
		  DURATION_TEXT(slot->request.evict.start_timeout_ms), folder);
	return EXIT_CANNOT_START;
}

static void describe_eviction(char text[static EVICTION_TEXT_MAX], const struct slot *slot)
{
	const struct gang_view *view = &slot->gang.view;
	const struct eviction *cause =
		view->eviction.reason ? &view->eviction : &slot->report.eviction;
	const struct eviction *loss = course_loss(view);

	if (loss)
		(void)text_format(text, EVICTION_TEXT_MAX, "slot %d (%s) was lost, with rank %d",
				  loss->rank, loss->host,
				  loss->rank * slot->request.ranks_per_slot);
	else if (cause->reason == EVICTION_NONE)
		(void)text_copy(text, EVICTION_TEXT_MAX, "another slot was evicted");
	else if (cause->reason == EVICTION_SIGNAL)
		(void)text_format(text, EVICTION_TEXT_MAX, "evicted by %s to slot %d (%s)",
				  SIGNAL_TEXT(cause->signal), cause->rank, cause->host);
	else
		(void)text_format(text, EVICTION_TEXT_MAX, "evicted by %s", EVICTION_TEXT(cause));
}

static void append_save(char text[static EVICTION_TEXT_MAX], const struct slot *slot)
{
	int ranks = slot->request.ranks_per_slot;

	if (slot->course.verdict == VERDICT_CALLED_OFF)
		(void)text_append(text, EVICTION_TEXT_MAX, " during start-up");
	else if (slot->course.verdict == VERDICT_EVICTED)
		(void)text_append(text, EVICTION_TEXT_MAX, "; save %s after %s",
				  save_result_name(slot->course.save),
				  DURATION_TEXT(monotonic_ms() - slot->course.evicted_ms));
	else if (ranks > 1)
		(void)text_append(text, EVICTION_TEXT_MAX, " and %d more", ranks - 1);
}

static int report_eviction(struct slot *slot)
{
	/* An attempt that never got to run says nothing about the program's saves. */
	bool counts = slot->course.verdict != VERDICT_CALLED_OFF;
	bool last = counts && attempts_exhausted(&slot->attempts, slot->course.save);
	int code = last ? EXIT_UNSAVED : slot->request.evict.evicted_exit;
	char text[EVICTION_TEXT_MAX];

	describe_eviction(text, slot);
	append_save(text, slot);
	if (last)
		(void)text_append(text, sizeof(text),
				  "; giving up after %d attempts in a row with no confirmed save",
				  slot->attempts.unsaved + 1);
	if (speaks(slot))
		log_info("%s; exit %d", text, code);
	else
		trace_verbose("%s", text);
	if (counts && speaks(slot))
		attempts_write(&slot->attempts, slot->course.save);
	return code;
}

int closing_report(struct slot *slot)
{
	if (slot->course.verdict == VERDICT_ENDED)
		return report_end(slot);
	if (slot->course.verdict == VERDICT_NOT_STARTED)
		return report_no_start(slot);
	return report_eviction(slot);
}
