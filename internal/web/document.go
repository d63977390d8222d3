package web

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

const (
	// restFactor is how many times as long as a document took to make it is then
	// reused. So however many ask, making it takes little of a processor, and a
	// small one is always fresh.
	restFactor = 9
	// longestRest bounds a document's age when making it was held up.
	longestRest  = 2 * time.Second
	worthZipping = 8 << 10

	jsonType = "application/json"
)

// document is a page that one request at a time makes for all that wait.
type document struct {
	contentType string
	render      func(context.Context) ([]byte, error)

	turn   chan struct{} // guards the rest
	latest body
	until  time.Time
}

func newDocument(contentType string, render func(context.Context) ([]byte, error)) *document {
	return &document{contentType: contentType, render: render, turn: make(chan struct{}, 1)}
}

func (d *document) get(ctx context.Context) (body, error) {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return body{}, ctx.Err()
	}
	if began := time.Now(); !began.Before(d.until) {
		plain, err := d.render(ctx)
		if err != nil {
			return body{}, err
		}
		d.latest = newBody(plain)
		d.until = time.Now().Add(min(restFactor*time.Since(began), longestRest))
	}
	return d.latest, nil
}

func (d *document) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b, err := d.get(r.Context())
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", d.contentType)
	content := b.plain
	if b.zipped != nil && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		content = b.zipped
	}
	_, _ = w.Write(content) // the visitor has left
}

// body is a response, as it is and compressed.
type body struct{ plain, zipped []byte }

func newBody(plain []byte) body {
	if len(plain) < worthZipping {
		return body{plain: plain}
	}
	// Neither the level nor a write to memory can fail.
	var zipped bytes.Buffer
	z, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
	_, _ = z.Write(plain)
	z.Close()
	return body{plain, zipped.Bytes()}
}

// JSON serves what read returns.
func JSON[T any](read func(context.Context) (T, error)) http.Handler {
	return newDocument(jsonType, func(ctx context.Context) ([]byte, error) {
		value, err := read(ctx)
		if err != nil {
			return nil, err
		}
		return marshal(value)
	})
}

// Queried serves, as JSON, what read returns for the query of the URL. Such
// answers cannot be shared, so they are made one at a time.
func Queried[Q, T any](parse func(query string) (Q, error), read func(Q) T) http.Handler {
	turn := make(chan struct{}, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q, err := parse(r.URL.RawQuery)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		render := func(context.Context) ([]byte, error) { return marshal(read(q)) }
		(&document{contentType: jsonType, render: render, turn: turn}).ServeHTTP(w, r)
	})
}

func marshal[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	return append(text, '\n'), err
}
