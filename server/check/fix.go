package check

import (
	"fmt"
	"slices"

	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/disk"
)

// losses returns the cuts that remove flaw, from the last file to its own. What
// follows a gap cannot be kept, for it may depend on what is missing.
func losses(fsys disk.FS, paths []string, flaw *aof.Flaw) (cuts []*aof.Flaw) {
	for _, path := range slices.Backward(paths[slices.Index(paths, flaw.Path)+1:]) {
		if size, err := sizeOf(fsys, path); size > 0 || err != nil {
			cuts = append(cuts, &aof.Flaw{Path: path, Size: size})
		}
	}
	return append(cuts, flaw)
}

func sizeOf(fsys disk.FS, path string) (int64, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.Size()
}

func describeLoss(fsys disk.FS, paths []string, flaw *aof.Flaw) string {
	var lost int64
	cuts := losses(fsys, paths, flaw)
	for _, cut := range cuts {
		lost += cut.Size - cut.Keep
	}
	text := fmt.Sprintf("%s, from byte %d of that file on", count(lost, "byte"), flaw.Keep)
	if len(cuts) > 1 {
		text += " and in " + count(len(cuts)-1, "later file")
	}
	return text
}

// fix changes nothing until every backup is on the disk.
func fix(o Options, paths []string, flaw *aof.Flaw) error {
	cuts, loss := losses(o.FS, paths, flaw), describeLoss(o.FS, paths, flaw)
	for _, cut := range cuts {
		backup, err := disk.BackUp(o.FS, cut.Path, 0, ".bak")
		if err != nil {
			return fmt.Errorf("nothing was changed, since no backup could be made: %w", err)
		}
		fmt.Fprintf(o.Out, "Copied %s to %s\n", cut.Path, backup)
	}
	for _, cut := range cuts {
		if err := cut.Cut(o.FS); err != nil {
			return err
		}
	}
	fmt.Fprintf(o.Out, "Cut off %s. What is left:\n", loss)
	return nil
}
