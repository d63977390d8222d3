package monitor

import (
	"errors"
	"fmt"
	"strings"
)

// maxErrorText bounds how much of a node's error reaches status and logs.
const maxErrorText = 160

// command is a command under its usual name, in upper case.
type command []string

// label names the command without its arguments, which may be secret.
func (c command) label() string {
	switch c[0] {
	case "CONFIG", "CLIENT", "SCRIPT", "PICKET":
		return c[0] + " " + c[1]
	}
	return c[0]
}

// reply is the answer to one command. err is a *ReplyError if the node refused
// it, and any other error if no answer came.
type reply struct {
	value any // as go-redis decodes it
	err   error
}

// missing reports whether the connection failed before the answer came.
func (r reply) missing() bool {
	return r.err != nil && (code(r.err) == "" || code(r.err) == codeTLS)
}

func (r reply) text() string {
	s, _ := r.value.(string)
	return s
}

// codeUnknown stands for the error that a renamed command gets, to which Redis
// gives no code of its own.
const codeUnknown = "UNKNOWN"

// codeTLS stands for a handshake in which one side did not accept the other.
// The node is alive, as one is that refuses a password.
const codeTLS = "TLS"

// ReplyError is an error that a node answered with. It holds no secret.
type ReplyError struct {
	Command string
	Code    string // the first word of the reply, such as "NOPERM"
	Text    string
}

func newReplyError(c command, text string) *ReplyError {
	e := &ReplyError{Command: c.label()}
	e.Code, _, _ = strings.Cut(text, " ")
	switch {
	case strings.Contains(text, "unknown command"):
		// This error repeats the command's secret name and its arguments.
		e.Code, e.Text = codeUnknown, "the node has no such command: check rename-command"
	case e.Code == "DENIED":
		e.Text = "DENIED the node is in protected mode: give it a password"
	case e.Code == "NOAUTH":
		e.Text = "NOAUTH the node needs a password: set auth-pass"
	case e.Code == "WRONGPASS":
		e.Text = "WRONGPASS the node rejects auth-user or auth-pass"
	case c[0] == "AUTH" && strings.Contains(text, c[len(c)-1]):
		e.Code, e.Text = "ERR", "the node rejects auth-user or auth-pass"
	default:
		e.Text = strings.ToValidUTF8(text[:min(len(text), maxErrorText)], "?")
	}
	return e
}

// Error names the command and the cause.
func (e *ReplyError) Error() string { return fmt.Sprintf("%s: %s", e.Command, e.Text) }

// code returns the code of a *ReplyError, and "" for any other error.
func code(err error) string {
	if e, ok := errors.AsType[*ReplyError](err); ok {
		return e.Code
	}
	return ""
}

// isDenial reports whether err says that this sentinel may not do a thing, as
// opposed to that the node cannot do it now.
func isDenial(err error) bool {
	switch code(err) {
	case "NOAUTH", "WRONGPASS", "NOPERM", "DENIED", codeUnknown, codeTLS:
		return true
	}
	return false
}

// isValidPong reports whether a reply to PING shows a working node.
func isValidPong(r reply) bool {
	if r.err == nil {
		return r.text() == "PONG"
	}
	c := code(r.err)
	return c == "LOADING" || c == "MASTERDOWN"
}
