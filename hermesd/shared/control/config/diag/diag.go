// Package diag collects the errors and warnings about configuration files, so that one run finds them all.
// It runs in control, under control's uid.
package diag

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hermesd/privsep/proto"
)

// A Report collects what is wrong with some files, each as "file:line: message".
type Report struct {
	Errors, Warnings []string
	// Notices say what putting the files in force did to running work.
	Notices []string
}

// Add adds what the others hold and r does not.
func (r *Report) Add(others ...Report) {
	var seen map[string]bool
	merge := func(to *[]string, from []string) {
		if seen == nil && from != nil {
			seen = map[string]bool{}
			for _, line := range slices.Concat(r.Errors, r.Warnings) {
				seen[line] = true
			}
		}
		for _, line := range from {
			if !seen[line] {
				*to = append(*to, line)
				seen[line] = true
			}
		}
	}
	for _, other := range others {
		merge(&r.Errors, other.Errors)
		merge(&r.Warnings, other.Warnings)
		merge(&r.Notices, other.Notices)
	}
}

// AddError adds err, unless it is nil.
func (r *Report) AddError(err error) {
	if err != nil {
		r.Errors = append(r.Errors, err.Error())
	}
}

// Errorf adds an error.
func (r *Report) Errorf(format string, args ...any) {
	r.Errors = append(r.Errors, fmt.Sprintf(format, args...))
}

// Warnf adds a warning about a place, which is a file or file:line.
func (r *Report) Warnf(place, format string, args ...any) {
	r.Warnings = append(r.Warnings, place+": warning: "+fmt.Sprintf(format, args...))
}

// Err returns the errors as one line, or nil.
func (r *Report) Err() error {
	switch len(r.Errors) {
	case 0:
		return nil
	case 1:
		return &proto.Error{Text: r.Errors[0], Code: proto.Invalid}
	}
	return proto.Invalid.Errorf("%s (and %d more; hermesd -n lists them)", r.Errors[0], len(r.Errors)-1)
}

// Refusal is Err for files that were never stored, whose other errors hermesd -n could not list.
func (r *Report) Refusal() error {
	const most = 3
	switch {
	case len(r.Errors) == 0:
		return nil
	case len(r.Errors) <= most:
		return &proto.Error{Text: strings.Join(r.Errors, "; "), Code: proto.Invalid}
	}
	return proto.Invalid.Errorf("%s (and %d more)", strings.Join(r.Errors[:most], "; "), len(r.Errors)-most)
}

var lineNumber = regexp.MustCompile(`:\d+: |line \d+`)

// NewErrors returns the errors that r has and before does not, wherever their lines have moved.
func (r *Report) NewErrors(before *Report) (errors []string) {
	for _, text := range r.Errors {
		placeless := lineNumber.ReplaceAllString(text, "")
		isSame := func(old string) bool { return lineNumber.ReplaceAllString(old, "") == placeless }
		if !slices.ContainsFunc(before.Errors, isSame) {
			errors = append(errors, text)
		}
	}
	return errors
}

// DropLines takes from the errors their places in a file, for an edit of it that is not saved.
func (r *Report) DropLines(file string) {
	place := regexp.MustCompile(`^` + regexp.QuoteMeta(file) + `:\d+: `)
	for i, text := range r.Errors {
		r.Errors[i] = place.ReplaceAllString(text, "")
	}
}
