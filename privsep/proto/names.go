package proto

// CheckName returns an error unless name is safe as a profile's directory.
func CheckName(name string) error {
	ok := name != "" && len(name) <= 64 && name[0] != '_' && name[0] != '-'
	for _, c := range name {
		ok = ok && (c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '_' || c == '-')
	}
	if !ok {
		return Invalid.Errorf("%.70q is not a profile name: "+
			"use 1 to 64 lowercase letters, digits, _ and -, beginning with a letter or digit", name)
	}
	return nil
}

// NoProfile is the error for a profile that does not exist.
func NoProfile(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	return NotFound.Errorf("no profile named %s; hermesctl profile list shows those that exist", name)
}
