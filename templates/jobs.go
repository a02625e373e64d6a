package templates

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

// Job is a script that the guest's runner starts as root. The script finds its own folder in $job.
type Job struct {
	// ID names the job's folder in the guest.
	ID, Name string
	// Once is true if the job must never run again after it has succeeded. Any other job runs once in each run of Drover.
	Once   bool
	Script string
	// Files are written before the script starts. A relative path is in the job's folder.
	Files []role.File
}

// CommandJobID returns the ID of the job for the command with that fingerprint.
func CommandJobID(fingerprint string) string { return "run-" + fingerprint }

// JobOf returns the job of a step, or false if the step has none. The caller sets the ID of a command's job.
func JobOf(m Machine, todo Todo, step Step) (job Job, ok bool, err error) {
	b := &firstBoot{}
	switch step.Kind {
	case HostKeyStep:
		b.files = hostKeyFiles(m.LastingHostKey)
		b.setup.use(guestFiles.Script("firstboot/sshd.sh"))
		b.setup.step("host key", "use_host_key", b.files[0].Path)
	case KeysStep:
		m.setKeys(b)
	case PasswordStep:
		err = m.setPassword(b)
	case PackagesStep:
		err = m.installPackages(b, todo)
	case BeforePackagesStep, AfterPackagesStep, AfterRunStep:
		err = m.setUpRole(b, todo, step)
	case MountsStep:
		err = m.setMounts(b)
	case RunStep:
		m.runCommand(b, m.Profile.FirstBoot.Run[step.Item.Index])
	default:
		return Job{}, false, nil
	}
	id := strings.ReplaceAll(step.Name, " ", "-")
	if step.Kind == BeforePackagesStep {
		id += "-first"
	}
	return Job{ID: id, Name: step.Name, Once: step.Kind == RunStep, Script: b.setup.jobScript(), Files: b.files}, true, err
}

func (p phase) jobScript() string { return p.join(guestFiles.Script("provision/job.sh")) }

func (m Machine) runCommand(b *firstBoot, command seal.Ref) {
	b.setup.use(guestFiles.Script("firstboot/run.sh"))
	if command.Class() == seal.Local {
		b.setup.lines = append(b.setup.lines, "run_script "+m.StagedPath(command))
		return
	}
	b.files = append(b.files, role.File{Path: "command", Mode: 0o700, Content: m.Texts[command]})
	b.setup.lines = append(b.setup.lines, `run_script "$job/command"`)
}

// OutputPath is where the guest keeps the value of an output.
func OutputPath(name string) string { return StateFolder + "/outputs/" + name }

// OutputJob returns the job that runs an output's command. It leaves the start of what the command prints in the file `value` of its folder.
func OutputJob(m Machine, output spec.Output) Job {
	b := &firstBoot{files: []role.File{{Path: "command", Mode: 0o700, Content: m.Texts[output.Command]}}}
	b.setup.use(guestFiles.Script("firstboot/run.sh"))
	b.setup.use(guestFiles.Script("provision/output.sh"))
	b.setup.lines = append(b.setup.lines, "capture "+strconv.Itoa(stack.MaxOutputSize+1))
	return Job{ID: "outputs." + output.Name, Name: "outputs." + output.Name, Script: b.setup.jobScript(), Files: b.files}
}

// keyBlob matches the base64 part of an SSH public key.
var keyBlob = regexp.MustCompile(`AAAA[A-Za-z0-9+/=]{40,}`)

// seededKeys tells provision/keys.sh which keys Drover has authorised in the seed.
func (m Machine) seededKeys() role.File {
	keys := keyBlob.FindAllString(strings.Join(m.authorizedKeys(), "\n"), -1)
	return role.File{Path: StateFolder + "/authorized_keys", Mode: 0o600, Content: strings.Join(append(keys, ""), "\n")}
}

func (m Machine) setKeys(b *firstBoot) {
	boot := m.Profile.FirstBoot
	// A key that the user's own files give the guest is not Drover's to remove.
	own := keyBlob.FindAllString(strings.Join(append(boot.UserData(m.Texts), m.Texts[boot.Ignition]), "\n"), -1)
	b.files = []role.File{
		{Path: "wanted", Mode: 0o600, Content: strings.Join(m.authorizedKeys(), "\n") + "\n"},
		{Path: "kept", Mode: 0o600, Content: strings.Join(own, "\n") + "\n"},
	}
	b.setup.use(guestFiles.Script("provision/keys.sh"))
	b.setup.step(KeysKey, "set_keys", m.Self.User)
}

// setPassword sets or removes the password. sshd gets its settings first, so that it never accepts a password that is only for the console.
func (m Machine) setPassword(b *firstBoot) error {
	hash, err := m.passwordHash()
	m.setSSHPassword(b)
	b.setup.step("ssh_password: reloading sshd", "reload_sshd", m.Self.User)
	b.setup.use(guestFiles.Script("provision/password.sh"))
	b.setup.step(PasswordKey, "set_password", m.Self.User, cmp.Or(hash, "!"))
	return err
}

func (m Machine) installPackages(b *firstBoot, todo Todo) error {
	setups, err := m.pendingRoles(todo)
	if err != nil {
		return err
	}
	b.setup.use(role.PackagesScript)
	b.setup.use(guestFiles.Script("provision/packages.sh"))
	b.setup.lines = append(b.setup.lines, "finish_interrupted_install")
	boot := m.Profile.FirstBoot
	if local := todo.Indexes(LocalPackagesKey); len(local) > 0 {
		command := []string{"local_packages"}
		for _, i := range local {
			command = append(command, m.StagedPath(boot.LocalPackages[i]))
		}
		b.setup.step(LocalPackagesKey, distinct(command)...)
	}
	var wanted []string
	for _, i := range todo.Indexes(PackagesKey) {
		wanted = append(wanted, boot.Packages[i])
	}
	if todo.WasReady { // A package that is in use is not upgraded as a side effect.
		b.setup.lines = append(b.setup.lines, "keep_installed=yes")
	}
	return b.changePackages(neededPackages(setups), wanted)
}

func (m Machine) setUpRole(b *firstBoot, todo Todo, step Step) error {
	todo.Items = []Item{step.Item}
	setups, err := m.pendingRoles(todo)
	if len(setups) == 0 {
		return cmp.Or(err, fmt.Errorf("the machine does not have %s", step.Item.Key))
	}
	s := setups[0]
	b.setup.use(role.PackagesScript)
	b.setup.use(guestFiles.Script("provision/role.sh"))
	if step.Kind == AfterPackagesStep {
		b.setup.step(s.Name+": loading its files", append([]string{"load_role"}, s.Folders...)...)
		for _, line := range s.Lines {
			if todo.WasReady { // A new machine has the line in its seed.
				b.setup.step(s.Name+": adding to "+path.Base(line.Path), "add_line", line.Path, strings.TrimSpace(line.Content))
			}
		}
	}
	b.setup.add(map[StepKind]role.Steps{BeforePackagesStep: s.BeforePackages, AfterPackagesStep: s.AfterPackages, AfterRunStep: s.AfterRun}[step.Kind])
	// A push only reloads a service, which would keep its old program or image.
	if traits := s.Traits(); step.Last && todo.WasReady && s.IsPushed() && !traits.RestartedByUser {
		b.setup.step(s.Name+": restarting", "restart_if_running", traits.Unit.Name)
	}
	return nil
}

// Provisioning returns everything that a new machine with a bare seed gets over SSH, for `render`. A streamed file is only named.
func Provisioning(m Machine, items []Item) ([]role.File, error) {
	todo := Todo{Items: items}
	steps, err := Steps(m, todo)
	if err != nil || len(items) == 0 {
		return nil, err
	}
	env, err := m.EnvFile()
	if err != nil {
		return nil, err
	}
	files, err := m.RoleFiles(todo)
	if err != nil {
		return nil, err
	}
	for _, f := range m.Profile.FirstBoot.Files {
		content := m.Texts[f.Content]
		if f.Content.Class() == seal.Local {
			content = "(sent from " + content + ")\n"
		}
		files = append(files, role.File{Path: f.Path, Mode: f.Permissions(), Content: content})
	}
	files = slices.Insert(files, 0, env)
	for i := range files {
		files[i].Path = "files" + files[i].Path
	}
	for _, step := range steps {
		job, ok, err := JobOf(m, todo, step)
		if err != nil {
			return nil, err
		}
		if ok && step.Kind == RunStep && len(job.Files) > 0 {
			files = append(files, role.File{Path: "steps/" + job.ID, Content: job.Files[0].Content})
		} else if ok {
			files = append(files, role.File{Path: "steps/" + job.ID, Content: job.Script})
		}
	}
	return files, nil
}
