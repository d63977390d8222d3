// Package replication is the wire protocol between a master and a replica:
// Redis's PSYNC2, and what picket adds to it.
//
// [Sync] is the part that blocks: a replica's handshake and the loading of a
// snapshot. It runs beside the event loop, and hands over a connection that is
// at the start of the command stream.
//
// A replica that is under its sentinels' orders adds three things:
//
//	PICKET LINK <json>                  before PSYNC: who it is and whom it expects
//	PICKET BEAT <time>                  from the master, between commands
//	PICKET ACK <offset> <time> <0|1>    in place of REPLCONF ACK; 1 while leaving
//
// Beats are no part of the offset or the backlog, so the stream is the same for
// every replica, stock ones included.
package replication

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
)

const (
	// handshakeTimeout bounds the dial, and each wait for a reply before PSYNC.
	handshakeTimeout = 5 * time.Second
	replyBuffer      = 1 << 10
	snapshotBuffer   = 256 << 10
)

// ErrTransfer marks a failure after the master had begun a full sync.
var ErrTransfer = errors.New("full sync failed")

// Request is one attempt to sync with a master.
type Request struct {
	Master group.Addr
	Access
	// Limits say how the collections of a snapshot are to be kept.
	Limits collection.Limits
	// Self is what the master should list. Its host may be empty.
	Self group.Addr
	// Link, if set, must be accepted by the master.
	Link *insync.Link
	// ID and Offset are where the replica would resume. No ID asks for a full sync.
	ID     string
	Offset int64
	// Timeout bounds a silence of the master, from PSYNC on.
	Timeout time.Duration
	// KeepUntil is the earliest time to load a snapshot that has another id.
	KeepUntil time.Time
	// OnTransfer is called when a full sync begins.
	OnTransfer func()
}

// Result is a connection that is in sync.
type Result struct {
	Conn net.Conn
	// Rest is the start of the stream, which has been read from Conn.
	Rest []byte
	ID   string
	// Data is nil after a partial resync. Otherwise it replaces the replica's,
	// and the stream goes on from Offset with database DB selected.
	Data   *keyspace.Keyspace
	Offset int64
	DB     int
	// Libraries are the sources of the function libraries that go with Data.
	Libraries []string
}

// Sync carries out req. It touches nothing that the caller holds, so a failure
// leaves the replica as it was.
func Sync(ctx context.Context, req Request) (*Result, error) {
	return converse(ctx, req, (*handshake).run)
}

// Introduce presents req's link, and hangs up whatever the answer.
func Introduce(ctx context.Context, req Request) {
	if result, err := converse(ctx, req, func(h *handshake, _ context.Context) (*Result, error) { return new(Result), h.introduce() }); err == nil {
		result.Conn.Close()
	}
}

func converse(ctx context.Context, req Request, run func(*handshake, context.Context) (*Result, error)) (*Result, error) {
	conn, err := req.Dial(ctx, req.Master)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	h := &handshake{Request: req, conn: patientConn{conn, handshakeTimeout}}
	h.replies = resp.NewReader(&h.conn, replyBuffer)
	result, err := run(h, ctx)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	result.Conn = conn
	return result, nil
}

// patientConn fails a read that brings nothing within timeout.
type patientConn struct {
	net.Conn
	timeout time.Duration
}

func (c *patientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

type handshake struct {
	Request
	conn    patientConn
	replies *resp.Reader
}

func (h *handshake) run(ctx context.Context) (*Result, error) {
	if err := h.introduce(); err != nil {
		return nil, err
	}
	psync := []string{"PSYNC", "?", "-1"}
	if h.ID != "" {
		psync = []string{"PSYNC", h.ID, strconv.FormatInt(h.Offset+1, 10)}
	}
	h.conn.timeout = h.Timeout
	reply, err := h.exchange(psync)
	if err != nil {
		return nil, err
	}
	var result *Result
	switch words := strings.Fields(reply); {
	case h.ID != "" && reply == "+CONTINUE":
		result = &Result{ID: h.ID}
	case h.ID != "" && len(words) == 2 && words[0] == "+CONTINUE" && isID(words[1]):
		result = &Result{ID: words[1]}
	case len(words) == 3 && words[0] == "+FULLRESYNC" && isID(words[1]):
		if result, err = h.fullSync(ctx, words[1], words[2]); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrTransfer, err)
		}
	default:
		return nil, fmt.Errorf("unexpected reply to PSYNC: %.100q", reply)
	}
	rest, err := buffered(h.replies)
	result.Rest = append(result.Rest, rest...)
	return result, err
}

func isID(s string) bool {
	return len(s) == idLength && strings.Trim(s, "0123456789abcdef") == ""
}

// OwnCapability tells a picket master that the replica is one too. Others ignore it.
const OwnCapability = "picket"

// valkeyVersion tells a Valkey master that it may send its own format. It would
// otherwise fail a snapshot that has the expiry times of fields. Redis refuses it.
var valkeyVersion = []string{"REPLCONF", "version", "9.0.0"}

// introduce sends all that comes before PSYNC in one round trip.
func (h *handshake) introduce() error {
	requests := h.Login()
	replconf := []string{"REPLCONF", "listening-port", strconv.Itoa(h.Self.Port), "capa", "eof", "capa", "psync2", "capa", OwnCapability}
	if h.Self.Host != "" {
		replconf = append(replconf, "ip-address", h.Self.Host)
	}
	requests = append(requests, replconf, valkeyVersion)
	if h.Link != nil {
		link, err := json.Marshal(h.Link)
		if err != nil {
			return err
		}
		requests = append(requests, []string{"PICKET", "LINK", string(link)})
	}
	_, err := h.exchange(requests...)
	return err
}

// exchange sends requests, and returns the last reply unless one is an error.
func (h *handshake) exchange(requests ...[]string) (reply string, err error) {
	var out []byte
	for _, args := range requests {
		out = resp.AppendCommand(out, args...)
	}
	// Under TLS the first write also reads.
	if err := h.conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return "", err
	}
	if _, err := h.conn.Write(out); err != nil {
		return "", err
	}
	for _, args := range requests {
		if reply, err = h.readLine(); err != nil {
			return "", fmt.Errorf("no reply to %s: %w", args[0], err)
		}
		if reply[0] != '-' || slices.Equal(args, valkeyVersion) {
			continue
		}
		if h.Password != "" { // a master that does not know AUTH repeats its arguments
			reply = strings.ReplaceAll(reply, h.Password, "<masterauth>")
		}
		return "", fmt.Errorf("the master refused %s: %.300s", args[0], reply[1:])
	}
	return reply, nil
}

// readLine passes over the newlines by which a busy master shows that it lives.
func (h *handshake) readLine() (string, error) {
	for {
		if line, err := h.replies.ReadLine(); err != nil || len(line) > 0 {
			return string(line), err
		}
	}
}

func (h *handshake) fullSync(ctx context.Context, id, offsetText string) (*Result, error) {
	offset, ok := resp.ParseInt([]byte(offsetText))
	if !ok || offset < 0 {
		return nil, fmt.Errorf("invalid offset %.30q", offsetText)
	}
	if id != h.ID {
		select {
		case <-time.After(time.Until(h.KeepUntil)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	h.OnTransfer()
	header, err := h.readLine()
	if err != nil {
		return nil, err
	}
	source, mark, err := h.snapshotSource(header)
	if err != nil {
		return nil, err
	}
	data, aux, err := rdb.Load(source, h.Limits)
	if err != nil {
		return nil, err
	}
	result := &Result{ID: id, Offset: offset, Data: data, DB: aux.StreamDB, Libraries: aux.Libraries}
	end := make([]byte, len(mark))
	if _, err := io.ReadFull(source, end); err != nil || string(end) != mark {
		return nil, cmp.Or(err, errors.New("the snapshot does not end with its mark"))
	}
	if mark != "" {
		result.Rest, err = buffered(source)
	} else if _, err := source.Peek(1); !errors.Is(err, io.EOF) {
		return nil, errors.New("the snapshot is shorter than its declared length")
	}
	return result, err
}

// snapshotSource reads a snapshot's header, which gives either its length or a
// mark that follows it.
func (h *handshake) snapshotSource(header string) (source *bufio.Reader, mark string, err error) {
	if mark, ok := strings.CutPrefix(header, "$EOF:"); ok && len(mark) == idLength {
		return bufio.NewReaderSize(h.replies, snapshotBuffer), mark, nil
	}
	if size, ok := resp.ParseInt([]byte(header[1:])); ok && header[0] == '$' {
		return bufio.NewReaderSize(io.LimitReader(h.replies, size), snapshotBuffer), "", nil
	}
	return nil, "", fmt.Errorf("expected a snapshot, got %.100q", header)
}

type bufferedReader interface {
	io.Reader
	Buffered() int
}

// buffered takes what r has read ahead.
func buffered(r bufferedReader) ([]byte, error) {
	rest := make([]byte, r.Buffered())
	_, err := io.ReadFull(r, rest)
	return rest, err
}
