#include "sys/signals.h"

#include <errno.h>
#include <signal.h>
#include <strings.h>

#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

#define NAMED(name) [SIG##name] = #name

/* sigabbrev_np() came only with glibc 2.32. */
static const char *const names[] = {
	NAMED(HUP),  NAMED(INT),  NAMED(QUIT), NAMED(ILL),  NAMED(TRAP),  NAMED(ABRT),
	NAMED(BUS),  NAMED(FPE),  NAMED(KILL), NAMED(USR1), NAMED(SEGV),  NAMED(USR2),
	NAMED(PIPE), NAMED(ALRM), NAMED(TERM), NAMED(CHLD), NAMED(CONT),  NAMED(STOP),
	NAMED(TSTP), NAMED(TTIN), NAMED(TTOU), NAMED(URG),  NAMED(XCPU),  NAMED(XFSZ),
	NAMED(PROF), NAMED(IO),	  NAMED(PWR),  NAMED(SYS),  NAMED(WINCH), NAMED(VTALRM),
};

/* The signal that lies OFFSET, a number or nothing, from BASE. */
static int signal_at(int base, const char *offset, int min, int max)
{
	int64_t distance = 0;

	if (*offset && number_parse(offset, min - base, max - base, &distance) < 0)
		return -EINVAL;
	return base + (int)distance;
}

int signal_parse(const char *text)
{
	if (strncasecmp(text, "SIG", 3) == 0)
		text += 3;
	for (size_t number = 0; number < ARRAY_SIZE(names); number++)
		if (names[number] && strcasecmp(text, names[number]) == 0)
			return (int)number;
	if (strncasecmp(text, "RTMIN", 5) == 0)
		return signal_at(SIGRTMIN, text + 5, SIGRTMIN, SIGRTMAX);
	if (strncasecmp(text, "RTMAX", 5) == 0)
		return signal_at(SIGRTMAX, text + 5, SIGRTMIN, SIGRTMAX);
	return *text ? signal_at(0, text, 1, SIGRTMAX) : -EINVAL;
}

char *signal_format(char buffer[static SIGNAL_TEXT_MAX], int number)
{
	if (number > 0 && (size_t)number < ARRAY_SIZE(names) && names[number])
		(void)text_format(buffer, SIGNAL_TEXT_MAX, "SIG%s", names[number]);
	else if (number >= SIGRTMIN)
		(void)text_format(buffer, SIGNAL_TEXT_MAX, "SIGRTMIN+%d", number - SIGRTMIN);
	else
		(void)text_format(buffer, SIGNAL_TEXT_MAX, "SIG%d", number);
	return buffer;
}
