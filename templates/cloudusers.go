package templates

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

const sudoRule = "ALL=(ALL) NOPASSWD:ALL"

// cloudLogin is the part of Drover's user that no part can change.
type cloudLogin struct {
	Name text   `yaml:"name"`
	Sudo text   `yaml:"sudo"`
	Keys []text `yaml:"ssh_authorized_keys"`
	Hash text   `yaml:"hashed_passwd,omitempty"`
	Lock *bool  `yaml:"lock_passwd,omitempty"`
}

// cloudAccount is the rest of it.
type cloudAccount struct {
	Shell text `yaml:"shell"`
	Lock  bool `yaml:"lock_passwd"`
	// useradd would refuse a name that a group already has, such as admin. cloud-init creates only what Groups lists.
	PrimaryGroup text   `yaml:"primary_group"`
	Groups       []text `yaml:"groups"`
}

// cloudUsers returns the first entries of `users`. It moves into Drover's entry whatever the user's
// configuration says of the same account, since cloud-init would keep only the first list of keys.
func (m Machine) cloudUsers(theirs *yaml.Node) ([]*yaml.Node, error) {
	hash, err := m.passwordHash()
	if err != nil {
		return nil, err
	}
	name := text(m.Self.User)
	login := cloudLogin{Name: name, Sudo: sudoRule, Hash: text(hash)}
	if hash != "" {
		login.Lock = new(false)
	}
	for _, key := range m.authorizedKeys() {
		login.Keys = append(login.Keys, text(key))
	}
	user := nodeOf(login)
	users := []*yaml.Node{user}

	if at := index(theirs, "users"); at >= 0 {
		if err := m.absorb(user, theirs.Content[at+1]); err != nil {
			return nil, fmt.Errorf("cloud_init: %w", err)
		}
	} else if len(m.Profile.FirstBoot.CloudInit) > 0 {
		// User-data that lists no users counts on the image's default one.
		users = append(users, nodeOf("default"))
	}
	fill(user, nodeOf(cloudAccount{Shell: "/bin/bash", Lock: true, PrimaryGroup: name, Groups: []text{name}}))
	return users, nil
}

func (m Machine) absorb(user, list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode {
		return nil // refused when the lists are joined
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
		// These would turn Drover's login away.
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
