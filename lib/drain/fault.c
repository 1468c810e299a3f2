#include "drain/fault.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "state/state.h"
#include "state/variables.h"
#include "sys/array.h"
#include "sys/scope.h"

#define SUBFOLDER "faults"
#define HOLD_SUBFOLDER "drain"

void fault_text_fit(char buffer[static FAULT_TEXT_MAX], const char *text)
{
	enum {
		HALF = (FAULT_TEXT_MAX - sizeof("...")) / 2
	};

	if (text_copy(buffer, FAULT_TEXT_MAX, text) < 0)
		(void)text_format(buffer, FAULT_TEXT_MAX, "%.*s...%s", HALF, text,
				  text + strlen(text) - HALF);
	for (char *at = buffer; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
}

static int64_t wall_clock_ms(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int save(const char *cause, const char *text)
{
	int64_t since_ms = wall_clock_ms();
	struct record record;

	if (state_load_lasting(SUBFOLDER, cause, &record) == 0) {
		if (strcmp(record_get(&record, "text") ?: "", text) == 0)
			return 0;
		(void)record_get_number(&record, "since_ms", 0, INT64_MAX, &since_ms);
	}
	record_start(&record, SUBFOLDER, STATE_LASTING_VERSION);
	record_put(&record, "cause", cause);
	record_put(&record, "text", text);
	record_put_number(&record, "since_ms", since_ms);
	return state_store_lasting(SUBFOLDER, cause, &record);
}

int fault_set(const char *cause, const char *format, ...)
{
	char whole[RECORD_MAX];
	char text[FAULT_TEXT_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(whole, sizeof(whole), format, arguments);
	va_end(arguments);
	fault_text_fit(text, whole);
	return save(cause, text);
}

int fault_clear(const char *cause)
{
	int rc = state_remove_lasting(SUBFOLDER, cause);

	if (rc == 0)
		(void)variables_remove(cause);
	return rc;
}

int fault_hold(const char *cause)
{
	struct record fault;
	struct record hold;
	int rc = state_load_lasting(SUBFOLDER, cause, &fault);

	record_start(&hold, HOLD_SUBFOLDER, STATE_LASTING_VERSION);
	record_put(&hold, "text", (rc < 0 ? NULL : record_get(&fault, "text")) ?: cause);
	return state_store_lasting(HOLD_SUBFOLDER, "hold", &hold);
}

char *fault_load_hold(char text[static FAULT_TEXT_MAX])
{
	struct record hold;
	int rc = state_load_lasting(HOLD_SUBFOLDER, "hold", &hold);

	if (rc == 0)
		fault_text_fit(text, record_get(&hold, "text") ?: "a fault with resume = no");
	else
		fault_text_fit(text, rc == -EBADMSG ? "a fault with resume = no" : "");
	return text;
}

int fault_drop_hold(void)
{
	return state_remove_lasting(HOLD_SUBFOLDER, "hold");
}

int fault_remove_damaged(const struct fault *fault)
{
	return state_remove(STATE_RUNTIME "/" SUBFOLDER, fault->cause)
		       ?: state_remove(STATE_LASTING "/" SUBFOLDER, fault->cause);
}

bool fault_is_known(const char *cause)
{
	auto_faults struct faults faults = { 0 };

	(void)faults_load(&faults);
	return faults_find(&faults, cause) != NULL;
}

static int add(struct faults *faults, const char *cause, const char *text, int64_t since_ms)
{
	if (faults_find(faults, cause))
		return 0;

	auto_free char *copy = strdup(cause);
	struct fault *fault = copy ? array_push(faults->items, faults->count) : NULL;
	if (!fault)
		return -ENOMEM;
	fault->cause = take_pointer(copy);
	fault->since_ms = since_ms;
	fault_text_fit(fault->text, text);
	return 0;
}

static int add_record(struct faults *faults, const char *folder, const char *name)
{
	struct record record;
	int64_t since_ms = 0;

	int rc = state_load(folder, name, SUBFOLDER, STATE_LASTING_VERSION, &record);
	if (rc == -ENOENT)
		return 0;
	if (rc >= 0)
		rc = record_get_number(&record, "since_ms", 0, INT64_MAX, &since_ms);
	if (rc >= 0)
		return add(faults, record_get(&record, "cause") ?: name,
			   record_get(&record, "text") ?: name, since_ms);

	char text[FAULT_TEXT_MAX];
	(void)text_format(text, sizeof(text), "cannot read " STATE_LASTING "/" SUBFOLDER "/%s: %s",
			  name, record_strerror(rc));
	size_t count = faults->count;
	rc = add(faults, name, text, 0);
	if (faults->count > count)
		faults->items[count].damaged = true;
	return rc;
}

static int add_folder(struct faults *faults, const char *folder)
{
	auto_strings struct strings names = { 0 };
	int list_rc = state_list(folder, &names);
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < names.count; i++)
		rc = add_record(faults, folder, names.items[i]);
	return rc ?: list_rc;
}

static int compare_age(const void *left, const void *right)
{
	const struct fault *one = left;
	const struct fault *other = right;

	if (one->since_ms != other->since_ms)
		return one->since_ms < other->since_ms ? -1 : 1;
	return strcmp(one->cause, other->cause);
}

int faults_load(struct faults *faults)
{
	/* A fault that is in both folders has its newer text in the first. */
	int spare_rc = add_folder(faults, STATE_RUNTIME "/" SUBFOLDER);
	int rc = add_folder(faults, STATE_LASTING "/" SUBFOLDER) ?: spare_rc;

	if (faults->count > 1)
		qsort(faults->items, faults->count, sizeof(*faults->items), compare_age);
	return rc;
}

void faults_free(struct faults *faults)
{
	for (size_t i = 0; i < faults->count; i++)
		free(faults->items[i].cause);
	free(faults->items);
	*faults = (struct faults){ 0 };
}

const struct fault *faults_find(const struct faults *faults, const char *cause)
{
	for (size_t i = 0; i < faults->count; i++)
		if (strcmp(faults->items[i].cause, cause) == 0)
			return &faults->items[i];
	return NULL;
}

int faults_put(struct faults *faults, const char *cause, const char *text)
{
	const struct fault *known = faults_find(faults, cause);
	if (!known)
		return add(faults, cause, text, wall_clock_ms());

	fault_text_fit(faults->items[known - faults->items].text, text);
	return 0;
}

void faults_drop(struct faults *faults, const char *cause)
{
	const struct fault *known = faults_find(faults, cause);
	if (!known)
		return;

	size_t index = (size_t)(known - faults->items);
	free(known->cause);
	faults->count--;
	memmove(faults->items + index, known + 1, (faults->count - index) * sizeof(*known));
}
