//go:build !linux

package buildtree

import (
	"errors"
	"os"
)

func (process) stderr() (*os.File, error) { return nil, errors.ErrUnsupported }
