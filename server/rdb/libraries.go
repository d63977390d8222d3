package rdb

import "errors"

func appendLibraries(b []byte, sources []string) []byte {
	for _, source := range sources {
		b = append(appendLength(append(b, opFunction), len(source)), source...)
	}
	return b
}

// DumpLibraries returns the payload of FUNCTION DUMP: a record for each library's
// source, and the footer of any payload.
func DumpLibraries(sources []string) []byte {
	return appendFooter(appendLibraries(nil, sources), functionsVersion)
}

// RestoreLibraries returns the sources in such a payload, which may come from
// anyone. Its errors are in Redis's words.
func RestoreLibraries(payload []byte) (sources []string, err error) {
	d, ok := openPayload(payload)
	if !ok {
		return nil, errors.New("DUMP payload version or checksum are wrong")
	}
	for d.err == nil && d.pos < len(d.window) {
		if d.byte() != opFunction {
			return nil, errors.New("given type is not a function")
		}
		sources = append(sources, string(d.text()))
	}
	return sources, d.err
}
