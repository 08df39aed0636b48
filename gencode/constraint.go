package gencode

import (
	"strconv"
	"strings"
)

// A Constraint is a required toolkit version: "12.9", or "12" for any 12.x.
// The zero value allows every version.
type Constraint struct {
	version   Version
	majorOnly bool
}

// ParseConstraint reads "12.9" or "12".
func ParseConstraint(text string) (Constraint, error) {
	version, err := ParseVersion(text)
	if err != nil {
		return Constraint{}, err
	}
	return Constraint{version, !strings.Contains(text, ".")}, nil
}

// IsZero reports whether every version is allowed.
func (c Constraint) IsZero() bool { return c.version.IsZero() }

// Allows reports whether a toolkit version meets the constraint.
func (c Constraint) Allows(version Version) bool {
	return c.IsZero() || c.version == version || c.majorOnly && c.version.Major == version.Major
}

// String returns the constraint as it is written.
func (c Constraint) String() string {
	switch {
	case c.IsZero():
		return ""
	case c.majorOnly:
		return strconv.Itoa(c.version.Major)
	default:
		return c.version.String()
	}
}
