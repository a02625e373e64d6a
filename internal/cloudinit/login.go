package cloudinit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// BlocksLogin lists the settings of a user that would stop Drover from logging in, or cloud-init from installing Drover's key.
// They are removed from the entries for Drover's user. templates/cloudmerge.py has the same list.
var BlocksLogin = []string{"ssh_redirect_user", "expiredate", "no_create_home", "system"}

// PasswordKeys lists the settings of a user that the stack file's `password` replaces. templates/cloudmerge.py has the same list.
var PasswordKeys = []string{"passwd", "hashed_passwd", "plain_text_passwd", "lock_passwd"}

// Login is what Drover sets up in a guest, as far as the user's cloud-config can conflict with it.
type Login struct {
	User                  string
	Password, SSHPassword bool
	// Files has the paths of the files that Drover writes.
	Files []string
}

// Entries returns a copy of each entry that a normalized cloud-config has for a user, with the hyphens in its keys
// changed to underscores.
func Entries(config *yaml.Node, user string) []*yaml.Node {
	var entries []*yaml.Node
	for _, entry := range slices.Concat(Items(Get(config, "users")), Items(Get(config, "user"))) {
		if IsEntryOf(entry, user) {
			entry = clone(entry)
			for _, pair := range pairsOf(entry) {
				pair[0].Value = strings.ReplaceAll(pair[0].Value, "-", "_")
			}
			entries = append(entries, entry)
		}
	}
	return entries
}

// IsEntryOf reports whether an item of `users` holds the settings of a user.
func IsEntryOf(entry *yaml.Node, user string) bool { return textOf(Get(entry, "name")) == user }

// Conflicts returns a warning for each key of a normalized cloud-config that Drover overrides, or that would keep Drover out.
func (l Login) Conflicts(config *yaml.Node) []*Finding {
	warnings := slices.Concat(hostKeyConflicts(config), l.accountConflicts(config), l.passwordConflicts(config), moduleConflicts(config))
	for _, file := range Items(Get(config, "write_files")) {
		if path := textOf(Get(file, "path")); slices.Contains(l.Files, path) && !isTrue(Get(file, "append")) {
			warnings = append(warnings, found(file.Line, "write_files and Drover both write %s, so one overwrites the other: keep only one of the two", path))
		}
	}
	return warnings
}

func hostKeyConflicts(config *yaml.Node) (warnings []*Finding) {
	const why = "the guest's Ed25519 host key is Drover's own, with which it verifies the first login"
	for _, pair := range pairsOf(Get(config, "ssh_keys")) {
		if key := pair[0]; key.Value == "ed25519_private" || key.Value == "ed25519_public" || key.Value == "ed25519_certificate" {
			warnings = append(warnings, found(key.Line, "ssh_keys.%s is not used: %s; give an ecdsa or rsa key instead", key.Value, why))
		}
	}
	otherType := func(n *yaml.Node) bool { return n.Value != "ed25519" }
	if Get(config, "ssh_keys") == nil && slices.ContainsFunc(Items(Get(config, "ssh_genkeytypes")), otherType) {
		warnings = append(warnings, found(keyLine(config, "ssh_genkeytypes"),
			"ssh_genkeytypes is not used: %s, so cloud-init generates none; add `ssh-keygen -A` to runcmd", why))
	}
	return warnings
}

func (l Login) accountConflicts(config *yaml.Node) (warnings []*Finding) {
	for _, entry := range Entries(config, l.User) {
		for _, pair := range pairsOf(entry) {
			switch key, value := pair[0], pair[1]; {
			case key.Value == "sudo" && !allowsAll(value),
				slices.Contains(BlocksLogin, key.Value) && !IsNull(value) && !IsFalse(value):
				warnings = append(warnings, found(key.Line,
					"%s is not used for %s, because Drover must log in as that user and run sudo: set `user` to another name", key.Value, l.User))
			case l.Password && slices.Contains(PasswordKeys, key.Value) && !IsFalse(value):
				warnings = append(warnings, found(key.Line, "%s is not used for %s, because the stack file sets `password`", key.Value, l.User))
			}
		}
	}
	return warnings
}

// allowsAll reports whether a user's `sudo` has the same rule as Drover's, however it is spaced.
func allowsAll(sudo *yaml.Node) bool {
	return slices.ContainsFunc(Items(sudo), func(rule *yaml.Node) bool {
		return slices.Contains([]string{"ALL=(ALL)NOPASSWD:ALL", "ALL=(ALL:ALL)NOPASSWD:ALL"}, strings.Join(strings.Fields(rule.Value), ""))
	})
}

func (l Login) passwordConflicts(config *yaml.Node) (warnings []*Finding) {
	if auth := Get(config, "ssh_pwauth"); l.Password && (isTrue(auth) && !l.SSHPassword || IsFalse(auth) && l.SSHPassword) {
		warnings = append(warnings, found(auth.Line, "ssh_pwauth does not apply to %s, for whom the stack file's `ssh_password` decides", l.User))
	}
	if l.passwordExpires(config) {
		warnings = append(warnings, found(keyLine(config, "chpasswd"),
			"chpasswd makes the password of %s expire, and Drover then cannot log in: add `expire: false`", l.User))
	}
	return warnings
}

// passwordExpires reports whether chpasswd sets a password for the user that must be changed at the first login.
func (l Login) passwordExpires(config *yaml.Node) bool {
	if expire := Get(config, "chpasswd", "expire"); expire != nil && !isTrue(expire) {
		return false
	}
	for _, item := range Items(Get(config, "chpasswd", "list")) {
		if strings.Contains("\n"+item.Value, "\n"+l.User+":") {
			return true
		}
	}
	return slices.ContainsFunc(Items(Get(config, "chpasswd", "users")), func(entry *yaml.Node) bool { return IsEntryOf(entry, l.User) })
}

// neededModules are the modules of cloud-init that Drover's first boot depends on, with the list that images put them in.
var neededModules = []struct{ list, name string }{
	{"cloud_init_modules", "write_files"}, {"cloud_init_modules", "users_groups"}, {"cloud_init_modules", "ssh"}, {"cloud_final_modules", "scripts_user"},
}

func moduleConflicts(config *yaml.Node) (warnings []*Finding) {
	listed := map[string]bool{}
	for _, list := range []string{"cloud_init_modules", "cloud_config_modules", "cloud_final_modules"} {
		for _, module := range Items(Get(config, list)) {
			if module.Kind == yaml.MappingNode {
				module = Get(module, "name")
			}
			if words := Items(module); len(words) > 0 {
				listed[strings.TrimPrefix(strings.ReplaceAll(words[0].Value, "-", "_"), "cc_")] = true
			}
		}
	}
	for _, needed := range neededModules {
		if Get(config, needed.list) != nil && !listed[needed.name] {
			warnings = append(warnings, found(keyLine(config, needed.list),
				"%s replaces the image's list, and Drover's first boot needs the module %s: add it", needed.list, needed.name))
		}
	}
	return warnings
}
