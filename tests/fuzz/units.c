#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/text.h"
#include "sys/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	int64_t number;
	int64_t again;
	uint64_t bytes;
	double percent;
	bool value;

	if (!text)
		return 0;
	if (duration_parse(text, &number) == 0)
		assert(duration_parse(DURATION_TEXT(number), &again) == 0 && again == number);
	if (number_parse(text, -5, 5, &number) == 0)
		assert(number >= -5 && number <= 5);
	if (percent_parse(text, &percent) == 0)
		assert(percent >= 0 && percent <= 100);
	(void)size_parse(text, &bytes);
	(void)boolean_parse(text, &value);
	(void)signal_parse(text);
	for (const char *at = ESCAPED(text); *at; at++)
		assert(*at >= ' ' && *at <= '~' && *at != '"');
	return 0;
}
