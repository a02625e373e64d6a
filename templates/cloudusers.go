package templates

import (
	"fmt"

	"go.yaml.in/yaml/v3"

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
	PrimaryGroup render.Text   `yaml:"primary_group"`
	Groups       []render.Text `yaml:"groups"`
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
	users := []*yaml.Node{user}

	if at := index(userConfig, "users"); at >= 0 {
		if err := m.mergeOwnEntries(user, userConfig.Content[at+1]); err != nil {
			return nil, fmt.Errorf("cloud_init: %w", err)
		}
	} else if len(m.Profile.FirstBoot.CloudInit) > 0 {
		// User-data that lists no users expects the image's default user to be created.
		users = append(users, nodeOf("default"))
	}
	fill(user, nodeOf(cloudAccount{Shell: "/bin/bash", Lock: true, PrimaryGroup: name, Groups: []render.Text{name}}))
	return users, nil
}

// mergeOwnEntries removes the entries for Drover's account from list, and merges them into user.
func (m Machine) mergeOwnEntries(user, list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode {
		return nil // This is reported later, when the lists are joined.
	}
	extra := &yaml.Node{Kind: yaml.MappingNode}
	var others []*yaml.Node
	for _, entry := range list.Content {
		if at := index(entry, "name"); at < 0 || entry.Content[at+1].Value != m.Self.User {
			others = append(others, entry)
			continue
		}
		for _, key := range []string{"ssh_authorized_keys", "ssh-authorized-keys"} {
			keys, all := take(entry, key), user.Content[index(user, "ssh_authorized_keys")+1]
			if keys != nil && keys.Kind == yaml.ScalarNode {
				all.Content = append(all.Content, keys)
			} else if keys != nil {
				if err := add(all, keys, "users."+key); err != nil {
					return err
				}
			}
		}
		// These keys would stop Drover from logging in.
		take(entry, "ssh_redirect_user")
		take(entry, "expiredate")
		if err := add(extra, entry, "users"); err != nil {
			return err
		}
	}
	list.Content = others
	fill(user, extra)
	return nil
}
