package secrets

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"hermesd/hermesd/shared/control/profile"
	"hermesd/privsep"
	"hermesd/privsep/lib/credkind"
	"hermesd/privsep/lib/credkind/sshkey"
	"hermesd/privsep/lib/hostpattern"
	"hermesd/privsep/lib/shellword"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toegressd"
	"hermesd/privsep/proto/tosecretd"
)

// usesAsSSHKey reports whether the value that a profile has stored under name is its ssh key for some host.
func usesAsSSHKey(pol *profile.Policy, name string) bool {
	b := pol.Secrets.Binding(name)
	return b.Kind == tosecretd.SSH && len(b.Hosts) > 0 && pol.Secrets.Origin(name) == ""
}

// sshAdvice says what keeps a stored ssh key from logging in at each of its hosts. It also asks
// hosts that have a pinned key, since they may show another by now.
func sshAdvice(a profile.Admin, owner string, pol *profile.Policy, name string) (lines []string) {
	b := pol.Secrets.Binding(name)
	if a.Tenant { // who can pin no key, so none is fetched
		return append(unreachable(pol, b), unpinned(owner, b)...)
	}
	for _, host := range b.Hosts {
		pinned := pinnedAt(b, host)
		_, allowed := pol.Reaches(hostpattern.Pattern{Host: host.Host, Wildcard: host.Wildcard}.String(), host.Port)
		if !allowed {
			lines = append(lines, fmt.Sprintf("%s is not in egress.allow, so %s cannot be used there; to allow it: %s",
				host, name, profile.ConfigCommand(owner, "add")+" egress.allow "+shellword.Quote(host.String())))
		}
		none := nonePinned(name, host)
		byHand := sshkey.PinByHand(owner, name, host)
		switch {
		case pinned != nil && (!allowed || host.Wildcard):
		case host.Wildcard:
			lines = append(lines, none, "for each host, "+byHand)
		case !allowed:
			lines = append(lines, none+"; once it is allowed, this secret set shows its keys", "or "+byHand)
		default:
			offered, err := scan(a, owner, host)
			if err == nil {
				lines = append(lines, offer(owner, name, host, offered, pinned)...)
			} else if pinned == nil {
				lines = append(lines, none, "its keys cannot be fetched: "+withHint(err), byHand)
			}
		}
	}
	return lines
}

// serverWideSSHAdvice fetches no host key, since only a profile has a way to the network.
func serverWideSSHAdvice(base profile.Base, name string) (lines []string) {
	b := base.Config.Secrets.Binding(name)
	if credkind.Of(b, base.Env[name]).Name() != tosecretd.SSH || b.SSH.HostKeys != nil {
		return nil
	}
	for _, host := range b.Hosts {
		lines = append(lines, nonePinned(name, host), sshkey.PinByHand("", name, host))
	}
	return lines
}

func nonePinned(name string, host hostpattern.Pattern) string {
	return fmt.Sprintf("no key of %s is pinned, so %s signs no login there", host, name)
}

// unpinned names the hosts of an ssh key that have no pinned key. It asks none of them.
func unpinned(owner string, b tosecretd.Binding) (lines []string) {
	for _, host := range b.Hosts {
		if b.Kind == tosecretd.SSH && pinnedAt(b, host) == nil {
			lines = append(lines, nonePinned(b.Name, host)+"; "+sshkey.HowToPin(owner, b, host))
		}
	}
	return lines
}

// pinnedAt returns the keys that are pinned for a host, and for a wildcard all.
func pinnedAt(b tosecretd.Binding, host hostpattern.Pattern) (keys [][]byte) {
	if !host.Wildcard {
		return sshkey.PinnedFor(b, host.Host, host.Port)
	}
	for _, pinned := range b.SSH.HostKeys {
		keys = append(keys, pinned.Key)
	}
	return keys
}

func withHint(err error) string {
	flat := proto.ErrorFrom(err)
	if flat.Hint == "" {
		return flat.Text
	}
	return flat.Text + "; " + flat.Hint
}

// scanTimeout outlasts egressd's own limits on a look-up and three connections.
const scanTimeout = 90 * time.Second

// scan has egressd fetch a host's keys.
func scan(a profile.Admin, owner string, host hostpattern.Pattern) (keys []ssh.PublicKey, err error) {
	egressd, done, err := a.Child(owner, "egressd")
	if err != nil {
		return nil, err
	}
	defer done()
	ctx, cancel := context.WithTimeout(context.Background(), scanTimeout)
	defer cancel()
	offered, err := privsep.CallContext(ctx, egressd, toegressd.ScanHostKeys{Host: host.Host, Port: host.Port})
	if err != nil {
		return nil, err
	}
	for _, wire := range offered { // so the fingerprints and the command are of the same keys, whatever egressd says
		key, err := ssh.ParsePublicKey(wire)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// offer shows the keys that a host has, and the command that accepts them, unless one is pinned.
func offer(owner, name string, host hostpattern.Pattern, offered []ssh.PublicKey, pinned [][]byte) []string {
	lines := []string{nonePinned(name, host) + " yet; it shows these:"}
	command := sshkey.PinCommand(owner, name)
	for _, key := range offered {
		if slices.ContainsFunc(pinned, func(wire []byte) bool { return slices.Equal(wire, key.Marshal()) }) {
			return nil
		}
		lines = append(lines, "  "+ssh.FingerprintSHA256(key)+" "+key.Type())
		command += " " + shellword.Quote(sshkey.KnownHostsLine(host, key))
	}
	if pinned != nil {
		lines[0] = fmt.Sprintf("%s shows none of the keys that are pinned, so %s signs no login there; it shows these:",
			host, name)
	}
	return append(lines, "if its owner publishes the same fingerprints, accept them with: "+command)
}
