package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/picket-ha/picket/internal/version"
)

const (
	postTimeout = 10 * time.Second
	// maxDrained is how much of a reply is read, so that its connection can be kept.
	maxDrained = 64 << 10
)

func newClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxDrained},
		// A redirect would take the event where nobody has sent it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// post sends m once, and says whether that settles it, for better or worse. An
// error holds no more of the URL than its host, and nothing of the reply's text.
func post(ctx context.Context, client *http.Client, to *url.URL, m *Message) (final bool, err error) {
	body, err := json.Marshal(m)
	if err != nil {
		return true, err
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return true, errors.New("the URL is invalid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "picket/"+version.String())
	request.Header.Set("Idempotency-Key", m.ID)
	reply, err := client.Do(request)
	if err != nil {
		return false, discreet(err)
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxDrained) // the status has said it all
	code := reply.StatusCode
	if code/100 == 2 {
		return true, nil
	}
	passing := code >= 500 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests
	return !passing, fmt.Errorf("it answered %d %s", code, http.StatusText(code))
}

// discreet returns the cause of a failed request in words that are the same each
// time. The library's own quote the URL, and whatever the other end has sent.
func discreet(err error) error {
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		if e.IsNotFound {
			return errors.New("there is no such host")
		}
		return errors.New("its host cannot be looked up at present")
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return fmt.Errorf("no answer in %s", postTimeout)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return e
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return http.ErrSchemeMismatch
	}
	return errors.New("the connection ended without a valid HTTP reply")
}
