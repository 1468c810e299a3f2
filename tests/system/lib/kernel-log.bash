# A plain file in the place of /dev/kmsg, on the machine $NODE.

empty_kernel_log() {
	on "$NODE" sh -c 'rm -f /dev/kmsg; : >/dev/kmsg; echo 0 >/dev/kmsg.next'
}

# kernel_says MESSAGE...: each with the time of the boot.
kernel_says() {
	on "$NODE" sh -ec 'read -r next </dev/kmsg.next
		for message; do
			printf "4,%s,0,-;%s\n SUBSYSTEM=pci\n" "$next" "$message"
			next=$((next + 1))
		done >>/dev/kmsg
		echo "$next" >/dev/kmsg.next' kernel_says "$@"
}

# As the kernel does when its buffer is full.
overwrite_kernel_log() {
	on "$NODE" truncate --size 0 /dev/kmsg
}

# verdict [OPTION]...: run the checks, and print what the first has found.
verdict() {
	on "$NODE" tidynode check --json "$@" | jq --raw-output '.checks[0].text'
}
