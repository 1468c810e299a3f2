/* Seeded random numbers for property tests: SplitMix64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct dice {
	uint64_t state;
};

/* From 0 to SIDES - 1. */
static inline int dice_roll(struct dice *dice, int sides)
{
	uint64_t mixed = dice->state += UINT64_C(0x9e3779b97f4a7c15);

	mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
	return (int)((mixed ^ mixed >> 31) % (uint64_t)sides);
}

static inline bool dice_one_in(struct dice *dice, int sides)
{
	return dice_roll(dice, sides) == 0;
}
