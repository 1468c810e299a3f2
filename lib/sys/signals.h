/* Signals by name. */
#pragma once

/* "USR1", "SIGUSR1", "usr1", "RTMIN+2" or "10". Returns the signal's number, or -EINVAL. */
int signal_parse(const char *text);

enum {
	SIGNAL_TEXT_MAX = 24
};

/* "SIGUSR1", in a form that signal_parse() reads. Returns BUFFER. */
char *signal_format(char buffer[static SIGNAL_TEXT_MAX], int number);

/* The same, in a buffer that lives to the end of the enclosing block. */
#define SIGNAL_TEXT(number) signal_format((char[SIGNAL_TEXT_MAX]){ 0 }, (number))
