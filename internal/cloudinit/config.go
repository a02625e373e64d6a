package cloudinit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var kindNames = map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a map"}

// sharedKeys are the keys that Drover adds to, each with the only kind of value that cloud-init can use there.
var sharedKeys = []struct {
	key  string
	kind yaml.Kind
}{
	{"bootcmd", yaml.SequenceNode}, {"runcmd", yaml.SequenceNode}, {"write_files", yaml.SequenceNode},
	{"ssh_keys", yaml.MappingNode}, {"ssh", yaml.MappingNode},
}

// Normalize checks a resolved cloud-config, and writes its `users` as a list, so that other users can be added.
func Normalize(config *yaml.Node) error {
	if config.Kind != yaml.MappingNode {
		return found(config.Line, "it must be a YAML map of keys")
	}
	for _, shared := range sharedKeys {
		if value := Get(config, shared.key); !IsNull(value) && value.Kind != shared.kind {
			return found(keyLine(config, shared.key), "%s is %s, which cloud-init cannot use: write it as %s",
				shared.key, kindNames[value.Kind], kindNames[shared.kind])
		}
	}
	users := Get(config, "users")
	if users == nil {
		return nil
	}
	var list []*yaml.Node
	if users.Kind != yaml.MappingNode {
		list = Items(users)
	}
	for _, pair := range pairsOf(users) {
		switch name, value := pair[0], pair[1]; {
		case value.Kind == yaml.MappingNode:
			Take(value, "name")
			value.Content = append([]*yaml.Node{textNode("name", name.Line), name}, value.Content...)
			list = append(list, value)
		case value.Kind == yaml.SequenceNode || IsNull(value):
			return found(name.Line, "cloud-init cannot read this entry of users: write users as a list, with `- name: NAME` for each user")
		case isTrue(value):
			list = append(list, name)
		}
	}
	for _, entry := range list {
		if IsNull(entry) {
			return found(entry.Line, "this entry of users is empty, so cloud-init would create no user at all: remove it")
		}
	}
	if users.Kind == yaml.ScalarNode && len(list) > 0 {
		list = []*yaml.Node{clone(users)}
	}
	*users = yaml.Node{Kind: yaml.SequenceNode, Content: list, Line: users.Line}
	return nil
}

// Add merges a copy of a later value into an earlier one: lists append, maps merge, a single value replaces, and null changes nothing.
// An error has the line of the later value.
func Add(earlier, later *yaml.Node) error { return add(earlier, clone(later), "") }

func add(earlier, later *yaml.Node, path string) error {
	switch {
	case IsNull(later):
	case IsNull(earlier), earlier.Kind == yaml.ScalarNode && later.Kind == yaml.ScalarNode:
		*earlier = *later
	case earlier.Kind != later.Kind:
		return found(later.Line, "%s is %s, which cannot be added to %s in an earlier entry: write it as %[3]s",
			path, kindNames[later.Kind], kindNames[earlier.Kind])
	case earlier.Kind == yaml.SequenceNode:
		earlier.Content = append(earlier.Content, later.Content...)
	default:
		values := valuesOf(earlier)
		for _, pair := range pairsOf(later) {
			if old := values[idOf(pair[0])]; old == nil {
				earlier.Content = append(earlier.Content, pair...)
			} else if err := add(old, pair[1], strings.TrimPrefix(path+"."+pair[0].Value, ".")); err != nil {
				return err
			}
		}
	}
	return nil
}

// TakeMergeRules removes merge_how and merge_type from a cloud-config. If they do not ask to append lists, it returns a warning.
func TakeMergeRules(config *yaml.Node) (warning *Finding) {
	for _, key := range []string{"merge_type", "merge_how"} {
		if rules := Get(config, key); !IsNull(rules) && !mentions(rules, "append") {
			warning = found(keyLine(config, key), "%s does not apply between the entries of cloud_init: lists are appended, and the later value wins", key)
		}
		Take(config, key)
	}
	return warning
}

// mentions reports whether any value under n contains a word.
func mentions(n *yaml.Node, word string) bool {
	return strings.Contains(n.Value, word) || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return mentions(child, word) })
}
