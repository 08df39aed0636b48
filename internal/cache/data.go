package cache

import (
	"os"
	"path/filepath"
	"strings"
)

// Data returns gogpu's folder among the user's data, or "" if there is none that builds could use.
//
// Build systems write the folders of a toolkit into run paths. So each toolkit that gogpu
// shows them lies here, and no program stops working when the cache is deleted.
func Data() string {
	data := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(data) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		data = filepath.Join(home, ".local", "share")
	}
	// nvcc and Makefiles fail on these characters. A user whose home has one has moved the cache for that reason.
	root, _ := Root()
	for _, awkward := range " \t\"'`$&(),:;\\" {
		if strings.ContainsRune(data, awkward) && !strings.ContainsRune(root, awkward) {
			return ""
		}
	}
	return filepath.Join(data, "gogpu")
}

// WritableData returns [Data], or else the cache folder.
func WritableData() (string, error) {
	if dir := Data(); dir != "" && makeWritable(dir) {
		return dir, nil
	}
	return Root()
}
