#include "gpu/xid.h"

#include <stdlib.h>
#include <string.h>

#include "sys/scope.h"

#define DIGITS "0123456789"

enum {
	XID_OFF_THE_BUS = 79,
	XID_FIRST_NVLINK5 = 144,
	XID_LAST_NVLINK5 = 150,
	MAX_DIGITS = 6,
};

/*
 * Those for which NVIDIA's Xid catalog asks for a reset. Any other is an application's doing or
 * needs no action. The catalog lists 109 too, but a program that runs too long causes that.
 */
static const struct {
	unsigned number;
	const char *meaning;
} need_reset[] = {
	{ 46, "stopped processing" },
	{ 48, "double-bit ECC error" },
	{ 62, "microcontroller halt" },
	{ 64, "row remapping failed" },
	{ 74, "NVLink error" },
	{ 95, "uncontained memory error" },
	{ 110, "security fault" },
	{ 119, "GSP timeout" },
	{ 120, "GSP error" },
	{ 136, "link training failed" },
	{ 140, "unrecovered ECC error" },
	{ 143, "initialisation error" },
	{ 155, "NVLink error" },
	{ 156, "resource retirement" },
	{ 158, "fatal timeout" },
};

/* Read "0000:4e:00" or "0000:4e:00.0". Returns what follows, or NULL. */
static const char *take_address(const char *text, struct xid *xid)
{
	const char *end = text;

	for (int part = 0; part < 3; part++) {
		size_t digits = strspn(end, DIGITS "abcdef");
		if (digits < 2 || digits > 8 || (part < 2 && end[digits] != ':'))
			return NULL;
		end += digits + (part < 2);
	}
	/* A GPU or a switch is always function 0 of its device. */
	if (text_format(xid->address, sizeof(xid->address), "%.*s.0", (int)(end - text), text) < 0)
		return NULL;
	return text_after(end, ".0") ?: end;
}

/* Read "PCI:0000:4e:00): 79,". Old drivers leave out "PCI:". Returns what follows, or NULL. */
static const char *take_address_and_number(const char *text, struct xid *xid)
{
	text = take_address(text_after(text, "PCI:") ?: text, xid);
	text = text ? text_after(text, "): ") : NULL;

	size_t digits = text ? strspn(text, DIGITS) : 0;
	if (digits == 0 || digits > MAX_DIGITS)
		return NULL;
	xid->number = (unsigned)strtoul(text, NULL, 10);
	return text_after(text + digits, ",");
}

/* Users choose the names of their processes, which the kernel logs. So all is matched from the
 * start. */
bool xid_parse(const char *message, struct xid *xid)
{
	const char *rest;

	*xid = (struct xid){ 0 };
	if ((rest = text_after(message, "NVRM: Xid ("))) {
		rest = take_address_and_number(rest, xid);
		xid->fatal = rest && strstr(rest, " Fatal ") && !strstr(rest, " Nonfatal ");
	} else if ((rest = text_after(message, "nvidia-nvswitch"))) {
		rest = text_after(rest + strspn(rest, DIGITS), ": SXid (");
		rest = rest ? take_address_and_number(rest, xid) : NULL;
		xid->of_switch = true;
		xid->fatal = rest && text_after(rest, " Fatal,");
	} else if ((rest = text_after(message, "NVRM: GPU ")
				   ?: text_after(message, "NVRM: The NVIDIA GPU "))) {
		/* The driver does not always give this one its number. */
		rest = take_address(rest, xid);
		rest = rest ? strstr(rest, "fallen off the bus") : NULL;
		xid->number = XID_OFF_THE_BUS;
	}
	return rest;
}

char *xid_message(char buffer[static TEXT_MAX], const struct xid *xid)
{
	if (xid->of_switch)
		return text_printed(buffer, "nvidia-nvswitch: SXid (%s): %u,%s", xid->address,
				    xid->number, xid->fatal ? " Fatal," : "");
	return text_printed(buffer, "NVRM: Xid (%s): %u,%s", xid->address, xid->number,
			    xid->fatal ? " Fatal " : "");
}

enum gpu_remedy xid_remedy(const struct xid *xid, const char **meaning)
{
	if (xid->of_switch ||
	    (xid->number >= XID_FIRST_NVLINK5 && xid->number <= XID_LAST_NVLINK5)) {
		*meaning = "fatal NVLink error";
		return xid->fatal ? GPU_NEEDS_RESET : GPU_NEEDS_NOTHING;
	}
	if (xid->number == XID_OFF_THE_BUS) {
		*meaning = "fell off the bus";
		return GPU_NEEDS_REBOOT;
	}
	for (size_t i = 0; i < ARRAY_SIZE(need_reset); i++) {
		if (need_reset[i].number == xid->number) {
			*meaning = need_reset[i].meaning;
			return GPU_NEEDS_RESET;
		}
	}
	return GPU_NEEDS_NOTHING;
}
