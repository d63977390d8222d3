package disk

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"strconv"
)

// BackUp durably copies a file, from an offset on, to its name with suffix. It
// adds a number rather than replace an earlier copy, and returns the new path.
func BackUp(fsys FS, path string, from int64, suffix string) (string, error) {
	source, err := fsys.Open(path)
	if err != nil {
		return "", err
	}
	defer source.Close()
	backup := path + suffix
	for n := 2; ; n++ {
		earlier, err := fsys.Open(backup)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return "", err
		}
		earlier.Close()
		backup = path + suffix + strconv.Itoa(n)
	}
	return backup, Replace(fsys, backup, func(f File) error {
		_, err := io.Copy(f, io.NewSectionReader(source, from, math.MaxInt64-from))
		return err
	})
}
