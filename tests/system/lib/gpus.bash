# Eight NVIDIA GPUs on the machine $NODE, made of tests/nvml/stand-in.c and plain files.
# GPU N has the bus id 0000:(N+1)a:00.0 and the file /dev/nvidia(N xor 2).

install_gpus() {
	"$CHECKOUT/tests/lab/nvml" "$LAB/shared"
	on "$NODE" bash -e <<-'EOF'
		cp /shared/libnvidia-ml.so.1 /usr/lib
		for file in /dev/nvidia{0..7}; do
			install -m 666 /dev/null "$file"
		done
		mount -t tmpfs pci /sys/bus
		mkdir -p /sys/bus/pci/{drivers/nvidia,devices,bridge}
		for address in 0000:{1..8}a:00.0; do
			mkdir "/sys/bus/pci/bridge/$address"
			ln -s "../bridge/$address" /sys/bus/pci/devices
			ln -s "../../bridge/$address" /sys/bus/pci/drivers/nvidia
		done
	EOF
	mend_gpus
}

mend_gpus() {
	on "$NODE" bash -ec 'rm -rf /run/nvml; mkdir -p /run/nvml/{0..7}; : >/run/nvml/changes'
}

# gpu_has FILE=VALUE...: such as 3/ecc=2 for GPU 3, or count=7 for the driver.
gpu_has() {
	on "$NODE" sh -ec 'for pair; do echo "${pair#*=}" >"/run/nvml/${pair%%=*}"; done' gpu_has "$@"
}

# changed_gpus: print the GPUs on which something was set, as in "0 3".
changed_gpus() {
	on "$NODE" cut -d ' ' -f 1 /run/nvml/changes | sort -u | paste -sd ' '
}
