/* 32-bit FNV-1a. It tells texts apart that differ by accident, not by design. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DIGEST_START UINT32_C(2166136261)

static inline uint32_t digest(uint32_t sum, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sum = (sum ^ (unsigned char)bytes[i]) * UINT32_C(16777619);
	return sum;
}
