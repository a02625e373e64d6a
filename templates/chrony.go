package templates

// prepareChrony adds chrony's package, configuration and start to a first boot.
func (m Machine) prepareChrony(b *firstBoot, roles *phase) error {
	role := m.Profile.Roles.Chrony
	if role == nil {
		return nil
	}
	config, err := execute("chrony.conf", role)
	if err != nil {
		return err
	}
	file := guestFile{"/etc/drover/chrony.conf", 0o644, config}
	b.files = append(b.files, file)
	if role.Preinstalled {
		roles.use("release/prepare.sh")
		roles.step("chrony: finding it in the image", "require", "chronyd")
	} else {
		b.needs = append(b.needs, "chronyd:chrony:chrony")
	}
	roles.use("chrony/chrony.sh")
	roles.step("chrony: starting", "start_chrony", file.path)
	return nil
}
