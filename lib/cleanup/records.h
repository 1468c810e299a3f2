/* Keeping the ledger true where no hook does. */
#pragma once

#include "cleanup/pass.h"

enum records_mode {
	RECORDS_MEND,
	RECORDS_CHANGE_NOTHING
};

/*
 * Ask the controller about the live records that show no life, and end those that it no longer has
 * here, so that their debts fall due. Makes no call if there are none. Returns how many are gone.
 */
unsigned int records_end_lost(struct pass *pass, enum records_mode mode);

/* Drop the records of ended jobs of which nothing lingers. */
void records_drop_ended(struct pass *pass);
