package script

import (
	"errors"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

// flags are what a script or a function declares of itself.
type flags uint8

const (
	noWrites flags = 1 << iota
	allowOOM
	allowStale
	noCluster
	allowCrossSlot
	// undeclared is a script without a first line, which is judged call by call.
	undeclared
)

var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

func parseFlag(name string) (flags, bool) {
	i := slices.Index(flagNames, name)
	return 1 << max(i, 0), i >= 0
}

func (f flags) names() (names []string) {
	for i, name := range flagNames {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// apply returns the flags of a command that runs a script with these.
func (f flags) apply(own command.Flags) command.Flags {
	if f&allowStale == 0 {
		own &^= command.Stale
	}
	if f&undeclared != 0 {
		return own
	}
	if own &^= command.MayReplicate; f&noWrites == 0 {
		own |= command.Write
	}
	if f&(noWrites|allowOOM) == 0 {
		own |= command.DenyOOM
	}
	return own
}

const shebang = "#!"

// errorReply is an error in Redis's words. The reply is "ERR " and the text.
func errorReply(parts ...string) error { return errors.New(strings.Join(parts, "")) }

func replyWith(w *resp.Writer, err error) { w.Error("ERR " + oneLine(err.Error())) }

// splitHeader returns the words of the first line. The body keeps its line numbers.
func splitHeader(source string) (words []string, body string, ok bool) {
	end := strings.IndexByte(source, '\n')
	if end < 0 {
		return nil, "", false
	}
	for word := range strings.FieldsSeq(source[:end]) {
		words = append(words, strings.Trim(word, `"'`))
	}
	return words, source[end:], true
}

func parseScriptHeader(source string) (declared flags, body string, err error) {
	if !strings.HasPrefix(source, shebang) {
		return undeclared, source, nil
	}
	words, body, ok := splitHeader(source)
	if !ok {
		return undeclared, "", errorReply("Invalid script shebang")
	}
	if words[0] != shebang+"lua" {
		return undeclared, "", errorReply("Unexpected engine in script shebang: ", words[0])
	}
	for _, word := range words[1:] {
		list, ok := strings.CutPrefix(word, "flags=")
		if !ok {
			return undeclared, "", errorReply("Unknown lua shebang option: ", word)
		}
		for name := range strings.SplitSeq(list, ",") {
			flag, known := parseFlag(name)
			if known {
				declared |= flag
			} else if list != "" {
				return undeclared, "", errorReply("Unexpected flag in script shebang: ", name)
			}
		}
	}
	return declared, body, nil
}

func parseLibraryHeader(source string) (name, body string, err error) {
	if !strings.HasPrefix(source, shebang) {
		return "", "", errorReply("Missing library metadata")
	}
	words, body, ok := splitHeader(source)
	if !ok {
		return "", "", errorReply("Invalid library metadata")
	}
	const key = "name="
	named := false
	for _, word := range words[1:] {
		if len(word) < len(key) || !strings.EqualFold(word[:len(key)], key) {
			return "", "", errorReply("Invalid metadata value given: ", word)
		}
		if named {
			return "", "", errorReply("Invalid metadata value, name argument was given multiple times")
		}
		name, named = strings.Trim(word[len(key):], `"'`), true
	}
	switch engine := strings.TrimPrefix(words[0], shebang); {
	case !named:
		return "", "", errorReply("Library name was not given")
	case !isName(name):
		return "", "", errorReply(badName)
	case !strings.EqualFold(engine, "lua"):
		return "", "", errorReply("Engine '", engine, "' not found")
	}
	return name, body, nil
}

const badName = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long"

func isName(s string) bool {
	return s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}
