/* What one run of tidynode check found and did, and how that is shown. */
#pragma once

#include "check/health.h"
#include "cleanup/pass.h"
#include "cleanup/settle.h"

struct checkup {
	struct pass *pass;
	struct upkeep upkeep;
	struct health_report report;
};

/* Whether no check failed and there is no fault. */
bool checkup_is_healthy(const struct checkup *checkup);

/* Each returns 0 or -errno. */
int checkup_print(const struct checkup *checkup);
int checkup_print_json(const struct checkup *checkup);
