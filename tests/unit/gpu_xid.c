/* The kernel's log and the Xids in it. The messages have the forms that real drivers give them. */
#include <criterion/criterion.h>
#include <errno.h>
#include <unistd.h>

#include "gpu/xid.h"
#include "sys/kmsg.h"

static const struct {
	const char *message;
	const char *address;
	unsigned number;
	enum gpu_remedy remedy;
} samples[] = {
	{ "NVRM: Xid (0000:03:00): 14, Channel 00000001", "0000:03:00.0", 14, GPU_NEEDS_NOTHING },
	{ "NVRM: Xid (PCI:0000:01:00): 31, pid=1234, name=python, Ch 00000008, intr 00000000",
	  "0000:01:00.0", 31, GPU_NEEDS_NOTHING },
	{ "NVRM: Xid (PCI:0000:01:00): 13, pid=7, name=a): 79, Fatal , Graphics Exception",
	  "0000:01:00.0", 13, GPU_NEEDS_NOTHING },
	{ "NVRM: Xid (PCI:0000:9b:00): 119, pid=2024380, name=nvidia-smi, Timeout after 6s of "
	  "waiting for RPC response from GPU4 GSP!",
	  "0000:9b:00.0", 119, GPU_NEEDS_RESET },
	{ "NVRM: Xid (PCI:0000:91:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.",
	  "0000:91:00.0", 79, GPU_NEEDS_REBOOT },
	{ "NVRM: GPU 0000:91:00.0: GPU has fallen off the bus.", "0000:91:00.0", 79,
	  GPU_NEEDS_REBOOT },
	{ "NVRM: The NVIDIA GPU 0000:18:00.0\\x0aNVRM: (PCI ID: 10de:2330) installed in this system "
	  "has\\x0aNVRM: fallen off the bus and is not responding to commands.",
	  "0000:18:00.0", 79, GPU_NEEDS_REBOOT },
	{ "NVRM: Xid (PCI:0018:01:00): 149, NETIR_LINK_EVT Fatal XC0 i0 Link 08 (0x004505c6 0x0)",
	  "0018:01:00.0", 149, GPU_NEEDS_RESET },
	{ "NVRM: Xid (PCI:0000:04:00): 145, pid=7, name=a Fatal b, RLW_REMAP Nonfatal XC0 i0 Link 00",
	  "0000:04:00.0", 145, GPU_NEEDS_NOTHING },
	{ "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up",
	  "0000:06:00.0", 20034, GPU_NEEDS_RESET },
	{ "nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 20034, Severity 1 Engine instance 60",
	  "0000:07:00.0", 20034, GPU_NEEDS_NOTHING },
	{ "nvidia-nvswitch1: SXid (PCI:0000:0a:00.0): 22013, Non-fatal, Link 57 Minion Link DLREQ",
	  "0000:0a:00.0", 22013, GPU_NEEDS_NOTHING },
};

Test(gpu_xid, reads_each_form_and_knows_the_remedy)
{
	for (size_t i = 0; i < sizeof(samples) / sizeof(*samples); i++) {
		const char *meaning;
		struct xid xid;

		cr_assert(xid_parse(samples[i].message, &xid), "%s", samples[i].message);
		cr_assert(xid_parse(XID_MESSAGE(&xid), &xid), "%s", samples[i].message);
		cr_expect_str_eq(xid.address, samples[i].address);
		cr_expect_eq(xid.number, samples[i].number);
		cr_expect_eq(xid_remedy(&xid, &meaning), samples[i].remedy, "%s",
			     samples[i].message);
	}
}

Test(gpu_xid, takes_no_other_message_for_an_xid)
{
	struct xid xid;

	cr_expect_not(xid_parse("NVRM: GPU at PCI:0000:91:00: GPU-b6c3b2be-c55b-d076", &xid));
	cr_expect_not(xid_parse("NVRM: GPU 0000:91:00.0: GPU serial number is 165.", &xid));
	cr_expect_not(xid_parse("NVRM: Xid (0:0:[77]: segfault at 0 ip 0 sp 0 error 4", &xid));
	cr_expect_not(xid_parse("audit: name=\"NVRM: Xid (PCI:0000:91:00): 79, \"", &xid));
}

Test(kmsg, takes_a_record_apart_and_passes_over_its_dictionary)
{
	struct kmsg_message message;
	char line[] = "6,339,5140900,-,caller=T1;NET: a; b\n";

	cr_assert_eq(kmsg_parse(line, &message), 0);
	cr_expect_eq(message.sequence, 339);
	cr_expect_eq(message.at_ms, 5140);
	cr_expect_str_eq(message.text, "NET: a; b");
	cr_expect_eq(kmsg_parse((char[]){ " SUBSYSTEM=pci\n" }, &message), -EBADMSG);
	cr_expect_eq(kmsg_parse((char[]){ "6,339,5140900,-" }, &message), -EBADMSG);
}

Test(kmsg, reads_the_real_log_to_its_end_and_goes_on_from_there)
{
	auto_kmsg struct kmsg first = { 0 };
	auto_kmsg struct kmsg second = { 0 };
	struct kmsg_message message;
	int rc;

	if (kmsg_open(&first, KMSG_PATH, 0) < 0)
		cr_skip_test("this user cannot read " KMSG_PATH);
	cr_assert_eq(kmsg_next(&first, &message), 1);
	while ((rc = kmsg_next(&first, &message)) > 0)
		cr_assert_eq(first.next, message.sequence + 1);
	cr_assert_eq(rc, 0);

	cr_assert_eq(kmsg_open(&second, KMSG_PATH, first.next - 1), 0);
	cr_assert_eq(kmsg_next(&second, &message), 1);
	cr_assert_geq(message.sequence, first.next - 1);
}
