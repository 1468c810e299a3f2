#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "evict/classad.h"
#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "Cpus", "GlobalJobId", "MachineMaxVacateTime" };
	auto_free char *ad = strndup((const char *)data, size);
	char text[32];
	int64_t number;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (classad_number(ad, names[i], &number) == 0)
			assert(number >= 0);
		if (classad_string(ad, names[i], text, sizeof(text)) == 0)
			assert(!strchr(text, '\n'));
		if (classad_expression(ad, names[i], text, sizeof(text)) == 0)
			assert(strstr(ad, text));
	}
	return 0;
}
