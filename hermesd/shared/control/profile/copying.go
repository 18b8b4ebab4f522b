package profile

import (
	"slices"

	"hermesd/privsep/proto"
)

// copies names the copies that are being made of a profile's files. The profile's lock guards it.
type copies []string

// BeginCopy keeps a profile from being deleted until done is called. All else goes on.
func (s *Set) BeginCopy(name, action string) (done func(), err error) {
	p, err := s.Acquire(name)
	if err != nil {
		return nil, err
	}
	defer p.Unlock()
	under := Local[copies](p)
	*under = append(*under, action)
	return func() {
		p.Lock()
		defer p.Unlock()
		at := slices.Index(*under, action)
		*under = slices.Delete(*under, at, at+1)
	}, nil
}

// CheckNoCopy returns an error while the profile's files are being copied. The caller holds the lock.
func (p *Profile) CheckNoCopy() error {
	if under := *Local[copies](p); len(under) > 0 {
		return proto.Conflict.Errorf("%s is busy with %s; try again when that has ended", p.Name, under[0])
	}
	return nil
}
