/* Whether a job, a user or anybody at all is on the node. "Unknown" never means "absent". */
#pragma once

#include "cleanup/census.h"

enum presence {
	ABSENT,		  /* provably */
	PRESENT_RECORDED, /* through a job whose own debt covers what we leave */
	PRESENT_OTHERWISE,
	PRESENCE_UNKNOWN,
};

struct subject {
	enum {
		SUBJECT_JOB,
		SUBJECT_USER,
		SUBJECT_ANYONE
	} kind;
	uint32_t id; /* the job's, or the uid */
};

/* What CENSUS alone says of SUBJECT, with the reason in WHY unless that is ABSENT. Pure. */
enum presence presence_judge(const struct census *census, struct subject subject,
			     char why[static TEXT_MAX]);

/* Whether the ledger's names alone show SUBJECT, as PRESENT_RECORDED. The reason is then in WHY. */
bool presence_is_recorded(const struct pass *pass, struct subject subject,
			  char why[static TEXT_MAX]);

/*
 * Find out whether a job of SUBJECT is here, asking the controller only if the ledger is not proof
 * that none is. If it is absent, CENSUS is left holding the evidence.
 */
enum presence presence_find(const struct pass *pass, struct subject subject, struct census *census,
			    char why[static TEXT_MAX]);

/* Whether a job of SUBJECT has come since that. Makes no call. In doubt, true. */
bool presence_has_arrived(const struct pass *pass, struct subject subject,
			  const struct census *before);

/* Whether the ledger, as far as CENSUS shows, holds every job of this node. */
bool presence_ledger_is_proof(const struct pass *pass, const struct census *census);
