#include "evict/allowance.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "evict/classad.h"
#include "slurm/conf.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	SLURM_KILL_WAIT_S = 30,
	HTCONDOR_KILLING_TIMEOUT_S = 30,
	HTCONDOR_VACATE_TIME_S = 600,
};

int64_t allowance_of_slurm(void)
{
	auto_slurmconf struct slurmconf conf = { 0 };
	int64_t seconds;

	/* An include that the user cannot read does not spoil what was read before it. */
	(void)slurmconf_load(&conf, slurmconf_locate());
	if (number_parse(slurmconf_get(&conf, "KillWait") ?: "", 0, UINT16_MAX, &seconds) < 0)
		seconds = SLURM_KILL_WAIT_S;
	return seconds * 1000;
}

static int64_t seconds_in(const char *ad, const char *name, int64_t otherwise)
{
	int64_t seconds;

	return classad_number(ad, name, &seconds) == 0 ? MIN(seconds, INT_MAX) : otherwise;
}

int64_t allowance_of_job(const char *job_ad)
{
	auto_free char *machine_ad = classad_load("_CONDOR_MACHINE_AD");
	int64_t machine_s = seconds_in(machine_ad, "MachineMaxVacateTime", HTCONDOR_VACATE_TIME_S);
	int64_t job_s = seconds_in(job_ad, "JobMaxVacateTime", machine_s);

	return MIN(machine_s, job_s) * 1000;
}

/* condor_vacate_job and condor_hold give a parallel job KILLING_TIMEOUT, not its vacate time. */
int64_t allowance_of_parallel_job(void)
{
	auto_free char *machine_ad = classad_load("_CONDOR_MACHINE_AD");

	return seconds_in(machine_ad, "KILLING_TIMEOUT", HTCONDOR_KILLING_TIMEOUT_S) * 1000;
}
