# The kernel's NFS server on the machine "files", and its clients. For tests tagged vm only.
#
# A client sees the one export as /nfs3 and as /nfs4, mounted with the defaults. It has a network
# namespace of its own, and so its own caches. $EXPORT is the same folder, past every cache.

start_nfs() {
	modprobe --all nfsd nfsv3 nfsv4
	start_machine files
	export EXPORT=$LAB/files/scratch
	chmod 1777 "$EXPORT"
	on files sh -e <<-'EOF'
		mount -t nfsd nfsd /proc/fs/nfsd
		mount --mkdir -t rpc_pipefs sunrpc /run/rpc_pipefs
		rpcbind
		nfsdcld --pipefsdir /run/rpc_pipefs
		exportfs -i -o rw,fsid=0,no_root_squash,no_subtree_check '*:/scratch'
		rpc.mountd
	EOF
	start_nfs_server
}

# Unless it runs. After a restart version 4 opens no file until every client is back or the grace
# time is over, which is 90 s by default and cannot be less than 10.
start_nfs_server() {
	on files sh -c 'grep -qv ^0 /proc/fs/nfsd/threads || rpc.nfsd --grace-time 10 4'
}

stop_nfs_server() {
	on files rpc.nfsd 0
}

# mount_nfs MACHINE...
mount_nfs() {
	local machine
	for machine; do
		on "$machine" sh -e <<-'EOF'
			mount --mkdir -t nfs -o vers=3,nolock files:/scratch /nfs3
			mount --mkdir -t nfs -o vers=4 files:/ /nfs4
		EOF
	done
}

# stop_nfs CLIENT...: the clients first, or they would wait for the server for ever.
stop_nfs() {
	local machine
	start_nfs_server
	for machine; do
		stop_machine "$machine"
	done
	stop_nfs_server
}

# is_blocked MACHINE PGREP_OPTION...: such a process is in state D.
is_blocked() {
	on "$1" pgrep --runstates D "${@:2}" >/dev/null
}
