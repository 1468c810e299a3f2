# Build with `make rpm`, which defines tidynode_version.

# Enterprise Linux from 9 on and SLES have no libcgroup. --with and --without libcgroup overrule this.
%if 0%{?rhel} >= 9 || 0%{?suse_version}
%bcond_with libcgroup
%else
%bcond_without libcgroup
%endif

# From slurm_version.h, as 24.11.
%global slurm_release %(v=$(printf '#include <slurm/slurm.h>\\nSLURM_VERSION_NUMBER\\n' | cc -E -P - | tail -n 1); printf '%%d.%%02d' $((v >> 16)) $((v >> 8 & 255)))
# SchedMD's packages and OpenHPC's differ in name, but keep the same files in the same folders.
%global same_slurm ((slurm >= %{slurm_release} with slurm < %{slurm_release}.99) or (slurm-ohpc >= %{slurm_release} with slurm-ohpc < %{slurm_release}.99))
# An example in Python must not make the wrappers need Python.
%global __requires_exclude_from ^%{_datadir}/tidynode/examples/
%global settings PAM=yes pamdir=%{_libdir}/security LIBCGROUP=%{?with_libcgroup:yes}%{!?with_libcgroup:no} prefix=%{_prefix} sysconfdir=%{_sysconfdir} bindir=%{_bindir} sbindir=%{_sbindir} plugindir=%{_libdir}/slurm

Name:           tidynode
Version:        %{tidynode_version}
Release:        1%{?dist}
Summary:        Prolog, Epilog and health checks for Slurm nodes
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc make pam-devel pkgconfig(jansson) pkgconfig(libconfuse) pkgconfig(zlib)
BuildRequires:  (slurm-devel or slurm-devel-ohpc)
%if %{with libcgroup}
BuildRequires:  libcgroup-devel
%endif
# For libslurm, which is loaded at run time.
Requires:       %{same_slurm}

%description
After a job, tidynode removes the processes, IPC objects and files that it left
on a compute node, and drains the node with a reason when it cannot. Nothing
runs until slurm.conf names these programs.

%package spank
Summary:        Slurm plugin for private temporary folders and checkpoints
Requires:       %{same_slurm}
Requires:       %{name}-wrappers = %{version}-%{release}

%description spank
This SPANK plugin gives each job its own /tmp, /dev/shm and IPC namespace, and
adds checkpoint options to srun, sbatch and salloc. It works only with the Slurm
release that it was built for.

%package pam
Summary:        PAM module that gives an ssh session its Slurm job's folders
Requires:       %{name} = %{version}-%{release}

%description pam
pam_tidynode.so gives a session that pam_slurm_adopt has put into a job that
job's private folders, IPC namespace and scratch variables. It is not loaded
until /etc/pam.d/sshd names it.

%package wrappers
Summary:        Wrappers that turn a job's eviction into a checkpoint

%description wrappers
tidynode-evict and tidynode-mpirun give a program one checkpoint signal when
Slurm or HTCondor evicts its job, and have the job run again. Neither needs
Slurm.

%prep
%setup -q

%build
%{?set_build_flags}
%make_build %{settings}

%install
%make_install %{settings}

%files
%license LICENSE
%doc README.md docs
%{_sbindir}/tidynode
%{_sbindir}/tidynode-check
%{_sbindir}/tidynode-epilog
%{_sbindir}/tidynode-prolog
%dir %{_sysconfdir}/tidynode
%dir %{_sysconfdir}/tidynode/conf.d
%config(noreplace) %{_sysconfdir}/tidynode/tidynode.conf
%config(noreplace) %{_sysconfdir}/logrotate.d/tidynode
%{_prefix}/lib/systemd/system/tidynode-check.*
%{_datadir}/bash-completion/completions/tidynode
%dir %{_datadir}/tidynode
%{_datadir}/tidynode/classic-epilog.conf
%{_datadir}/tidynode/cloud-nodes.conf
%{_datadir}/tidynode/cpu-cluster.conf
%{_datadir}/tidynode/gpu-cluster.conf
%{_datadir}/tidynode/grafana-dashboard.json
%{_datadir}/tidynode/prometheus-alerts.yml
%{_datadir}/tidynode/slurm.conf
%{_mandir}/man[58]/tidynode*

%files spank
%license LICENSE
%{_libdir}/slurm/spank_tidynode.so
%{_prefix}/lib/tmpfiles.d/tidynode.conf
%dir %{_datadir}/tidynode
%{_datadir}/tidynode/plugstack.conf
%{_mandir}/man8/spank_tidynode.8*

%files pam
%license LICENSE
%{_libdir}/security/pam_tidynode.so
%{_mandir}/man8/pam_tidynode.8*

%files wrappers
%license LICENSE
%{_bindir}/condor_mpirun
%{_bindir}/tidynode-evict
%{_bindir}/tidynode-mpirun
%dir %{_datadir}/tidynode
%{_datadir}/tidynode/examples
%{_mandir}/man1/*
