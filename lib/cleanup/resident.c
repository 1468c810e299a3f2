#include "cleanup/resident.h"

/* A requeued job comes back under its id, and Slurm 22.05 may then skip the Prolog. */
static bool has_come_back(const struct resident *resident)
{
	return resident->stepd_started_ms > resident->ended_ms ||
	       (resident->word == WORD_RUNNING && resident->asked_ms > resident->ended_ms);
}

bool resident_is_live(const struct resident *resident)
{
	if (resident->recorded || resident->of_other_slurmd)
		return true;
	if (resident->own)
		return false;
	if (resident->ended_ms != RESIDENT_NEVER)
		return has_come_back(resident);
	if (resident->stepd_started_ms != RESIDENT_NEVER)
		return true;

	switch (resident->word) {
	case WORD_RUNNING:
		return true;
	case WORD_COMPLETING: /* it may be saving its work until KillWait is over */
		return resident->in_cgroup || resident->half_blind;
	case WORD_GONE:
		return resident->in_cgroup && resident->half_blind;
	default:
		return resident->in_cgroup;
	}
}

bool resident_is_silent(const struct resident *resident)
{
	return resident->stepd_started_ms == RESIDENT_NEVER && !resident->of_other_slurmd;
}

bool resident_shows_no_life(const struct resident *resident)
{
	return resident->recorded && resident_is_silent(resident) &&
	       !(resident->half_blind && resident->in_cgroup);
}

bool resident_is_unrecorded(const struct resident *resident)
{
	return !resident->recorded && resident_is_live(resident);
}
