# Go's linker has already stripped the programs, and leaves no build id to link.
%global debug_package %{nil}
%global _build_id_links none
# The scripts for other init systems are examples here. No RPM distribution has /sbin/openrc-run.
%global __requires_exclude_from ^%{_datadir}/hermesd/

Name:           hermesd
Version:        0.2.0
Release:        1%{?dist}
Summary:        Sandboxes for AI agents
# The tarball's vendor directory has the licences of the modules that are linked in.
License:        ISC AND Apache-2.0 AND BSD-2-Clause AND BSD-3-Clause AND MIT AND MPL-2.0
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64
BuildRequires:  golang >= 1.26, gcc, make, libseccomp-devel, pkgconfig
Requires:       ca-certificates
Requires(post): systemd

%description
hermesd runs AI agents and their commands for many tenants on one server. Each
tenant has its own sandboxes, network allowlist, credentials and audit log.

%prep
%setup -q

%build
export GOPROXY=off GOTOOLCHAIN=local
make PREFIX=%{_prefix} SYSCONFDIR=%{_sysconfdir}
rc/licenses >LICENSE.modules

%install
make install PREFIX=%{_prefix} SYSCONFDIR=%{_sysconfdir} DESTDIR=%{buildroot}
install -d %{buildroot}%{_sysconfdir}/hermes

# A running parent must not start the children of another version, so it is stopped
# before the files change.
%pre
if [ "$1" -gt 1 ] && systemctl --quiet is-active hermesd.service 2>/dev/null; then
	touch /run/hermesd/upgrading
	systemctl stop hermesd.socket hermesd.service || :
fi

%post
systemd-sysusers hermesd.conf || :
systemd-tmpfiles --create hermesd.conf || :
[ "$1" -gt 1 ] || systemctl --no-reload preset hermesd.socket hermesd.service || :

%posttrans
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :
if [ -e /run/hermesd/upgrading ]; then
	rm /run/hermesd/upgrading
	systemctl start hermesd.service || :
fi

%preun
[ "$1" -gt 0 ] || systemctl --no-reload disable --now hermesd.socket hermesd.service || :

# /var/lib/hermes is not the package's, so that removal keeps it.
%files
%license LICENSE LICENSE.modules
%doc CHANGELOG.md
%dir %{_sysconfdir}/hermes
%{_prefix}/bin/hermesctl
%{_prefix}/bin/hermes-docker
%{_prefix}/sbin/hermesd
%{_prefix}/libexec/hermesd
%{_prefix}/lib/systemd/system/hermesd.*
%{_prefix}/lib/sysusers.d/hermesd.conf
%{_prefix}/lib/tmpfiles.d/hermesd.conf
%{_datadir}/hermesd
%{_datadir}/bash-completion/completions/hermesctl
%{_datadir}/fish/vendor_completions.d/hermesctl.fish
%{_datadir}/zsh/site-functions/_hermesctl
%{_mandir}/man?/*

%changelog
* Sat Jan 02 2027 The hermesd authors - 0.2.0-1
- See CHANGELOG.md, which has the steps to take before and after the upgrade.

* Fri Dec 25 2026 The hermesd authors - 0.1.0-1
- First release.
