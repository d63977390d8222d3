package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	// CheckTimeout is how long a check may take before it has failed.
	CheckTimeout = time.Second
	// pageTimeout bounds the wait for what a page shows.
	pageTimeout = 5 * time.Second
)

// Site is a set of endpoints, for GET and HEAD. The zero value has none.
type Site struct{ mux http.ServeMux }

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", policy)
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
	s.mux.ServeHTTP(w, r)
}

// Check adds a check, which answers 200 if check returns nil and 503 if not.
// check must return once its context ends. Anyone may read its error.
func (s *Site) Check(path string, check func(context.Context) error) {
	s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), CheckTimeout)
		defer cancel()
		if err := check(ctx); err != nil {
			fail(w, err)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
}

// Gate decides on a visitor, by [Visitor.Admit]. It must return once its
// context ends.
type Gate func(context.Context, Visitor) error

// Page adds a page for those whom gate admits. pattern is an [http.ServeMux]
// pattern, without a method.
func (s *Site) Page(pattern string, gate Gate, page http.Handler) {
	s.mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		if err := gate(ctx, visitorOf(r)); err != nil {
			fail(w, err)
		} else {
			page.ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

func fail(w http.ResponseWriter, err error) {
	status, text := http.StatusServiceUnavailable, err.Error()
	if r, ok := errors.AsType[*refusal](err); ok {
		status = r.status
	} else if errors.Is(err, context.DeadlineExceeded) {
		text = "no answer in time"
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="picket", charset="UTF-8"`)
	}
	http.Error(w, text, status)
}
