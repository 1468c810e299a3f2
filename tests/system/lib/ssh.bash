# The real sshd and pam_slurm_adopt on the nodes of a lab cluster.

# Prints the one-letter files in the temporary folders, and what the segment with key 7 holds.
export LOOK='find /tmp /var/tmp /dev/shm /dev/mqueue -name "?" -printf %f; segment 7 2>&1 || true'

# start_sshd NODE...: with the distribution's PAM files, changed as Slurm's guide and ours say.
start_sshd() {
	local node user
	for user in alice bob; do
		as "$user" ctl sh -ec 'mkdir -m 700 .ssh
			ssh-keygen -q -t ed25519 -N "" -f .ssh/id_ed25519
			cp .ssh/id_ed25519.pub .ssh/authorized_keys
			printf "%s\n" "StrictHostKeyChecking no" "LogLevel error" "BatchMode yes" >.ssh/config'
	done
	for node; do
		on "$node" bash -e <<-'EOF'
			sed -i '/pam_systemd\.so\|pam_motd\.so/d' /etc/pam.d/{common-session,sshd}
			echo 'account required pam_slurm_adopt.so action_no_jobs=ignore' >>/etc/pam.d/sshd
			echo 'session required /usr/local/lib/security/pam_tidynode.so' >>/etc/pam.d/sshd
			install -D -m 600 /home/alice/.ssh/authorized_keys /root/.ssh/authorized_keys
			mkdir /run/sshd
			/usr/sbin/sshd
		EOF
		wait_until on "$node" test -s /run/sshd.pid
	done
}

# session [SSH_OPTION]... NODE COMMANDS: one of alice's.
session() {
	as alice ctl ssh -n "$@"
}
