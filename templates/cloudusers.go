package templates

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/cloudinit"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/templates/render"
)

const sudoRule = "ALL=(ALL) NOPASSWD:ALL"

// cloudLogin holds the settings of Drover's user that the `cloud_init` parts cannot change.
type cloudLogin struct {
	Name render.Text   `yaml:"name"`
	Sudo render.Text   `yaml:"sudo"`
	Keys []render.Text `yaml:"ssh_authorized_keys"`
	Hash render.Text   `yaml:"hashed_passwd,omitempty"`
	Lock *bool         `yaml:"lock_passwd,omitempty"`
}

// cloudAccount holds the other settings of Drover's user. The parts may override them.
type cloudAccount struct {
	Shell render.Text `yaml:"shell"`
	Lock  bool        `yaml:"lock_passwd"`
	// Without PrimaryGroup, useradd would refuse a name that a group already has, such as admin.
	// cloud-init creates that group only if Groups lists it.
	PrimaryGroup render.Text   `yaml:"primary_group,omitempty"`
	Groups       []render.Text `yaml:"groups,omitempty"`
}

// cloudUsers returns the first entries of `users`. If the user's configuration has an entry for Drover's account,
// it is merged into Drover's entry, because cloud-init would keep only the first list of keys.
func (m Machine) cloudUsers(userConfig *yaml.Node) ([]*yaml.Node, error) {
	hash, err := m.passwordHash()
	if err != nil {
		return nil, err
	}
	name := render.Text(m.Self.User)
	login := cloudLogin{Name: name, Sudo: sudoRule, Hash: render.Text(hash)}
	if hash != "" {
		login.Lock = new(false)
	}
	for _, key := range m.authorizedKeys() {
		login.Keys = append(login.Keys, render.Text(key))
	}
	user := nodeOf(login)
	extra, err := m.takeOwnEntries(userConfig, cloudinit.Get(user, "ssh_authorized_keys"))
	if err != nil {
		return nil, fault.Permanent("cloud_init: users: %w", err)
	}
	for _, key := range cloudinit.BlocksLogin {
		cloudinit.Take(extra, key)
	}
	if hash != "" {
		for _, key := range cloudinit.PasswordKeys {
			cloudinit.Take(extra, key)
		}
	}
	if groups := cloudinit.Get(extra, "groups"); cloudinit.IsNull(groups) || groups.Value == "" && len(groups.Content) == 0 {
		cloudinit.Take(extra, "groups")
	}
	account := cloudAccount{Shell: "/bin/bash", Lock: true}
	if !cloudinit.IsFalse(cloudinit.Get(extra, "create_groups")) {
		account.PrimaryGroup, account.Groups = name, []render.Text{name}
	}
	cloudinit.Fill(user, extra)
	cloudinit.Fill(user, nodeOf(account))
	if cloudinit.Get(userConfig, "users") == nil && len(m.Profile.FirstBoot.CloudInit) > 0 {
		// User-data that lists no users expects the image's default user to be created.
		return []*yaml.Node{user, nodeOf("default")}, nil
	}
	return []*yaml.Node{user}, nil
}

// takeOwnEntries removes the entries for Drover's account from `users`. It appends their SSH keys to keys, and returns their other settings.
func (m Machine) takeOwnEntries(userConfig, keys *yaml.Node) (*yaml.Node, error) {
	extra := emptyMap()
	for _, entry := range cloudinit.Entries(userConfig, m.Self.User) {
		for own := cloudinit.Take(entry, "ssh_authorized_keys"); own != nil; own = cloudinit.Take(entry, "ssh_authorized_keys") {
			keys.Content = append(keys.Content, cloudinit.Items(own)...)
		}
		if err := cloudinit.Add(extra, entry); err != nil {
			return nil, err
		}
	}
	if users := cloudinit.Get(userConfig, "users"); users != nil {
		users.Content = slices.DeleteFunc(users.Content, func(entry *yaml.Node) bool { return cloudinit.IsEntryOf(entry, m.Self.User) })
	}
	return extra, nil
}
