/* The errors that NVIDIA's drivers write to the kernel's log: Xids of GPUs, SXids of NVSwitches. */
#pragma once

#include "gpu/gpu.h"

struct xid {
	unsigned number;
	bool of_switch;
	bool fatal; /* the message says so, which only those about NVLink do */
	char address[GPU_ADDRESS_MAX];
};

/* Whether the kernel's MESSAGE is such an error. Pure. */
bool xid_parse(const char *message, struct xid *xid);

/* The shortest message that reads as XID. The buffer lives to the end of the enclosing block. */
#define XID_MESSAGE(xid) xid_message((char[TEXT_MAX]){ 0 }, (xid))
char *xid_message(char buffer[static TEXT_MAX], const struct xid *xid);

/* What it takes to recover, and if that is anything, *MEANING in a few words. Pure. */
enum gpu_remedy xid_remedy(const struct xid *xid, const char **meaning);
