// Package tlsconf is TLS as Redis configures it, for every link of the data
// server, the sentinel and the tools.
//
// As in Redis, a peer is trusted if its certificate chains to a configured CA.
// Its name is not compared with its address: nodes find each other by the
// addresses that they announce, which certificates seldom hold.
//
// A [Store] holds the certificates, and follows their files. Connections that
// are open keep what they began with.
package tlsconf

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// maxFileSize bounds a file of certificates. A system's whole bundle has 200 KB.
const maxFileSize = 16 << 20

// ClientAuth is the value of tls-auth-clients.
type ClientAuth string

// The values. Zero is Required.
const (
	Required ClientAuth = "yes"
	Optional ClientAuth = "optional"
	Unasked  ClientAuth = "no"
)

// Options are Redis's tls-* directives. A tool that only dials needs no more
// than a CA.
type Options struct {
	CertFile, KeyFile string
	// ClientCertFile and ClientKeyFile, if set, are presented when dialling.
	ClientCertFile, ClientKeyFile string
	CAFile, CADir                 string
	AuthClients                   ClientAuth
	// Protocols is a list such as "TLSv1.2 TLSv1.3", which is also the default.
	Protocols string
}

var versions = map[string]uint16{
	"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

// ParseProtocols returns the lowest and the highest version of a list.
func ParseProtocols(list string) (lowest, highest uint16, err error) {
	names := strings.Fields(strings.ToLower(list))
	if len(names) == 0 {
		return tls.VersionTLS12, tls.VersionTLS13, nil
	}
	lowest = tls.VersionTLS13
	for _, name := range names {
		v, known := versions[name]
		if !known {
			return 0, 0, errors.New("use a combination of 'TLSv1', 'TLSv1.1', 'TLSv1.2' and 'TLSv1.3'")
		}
		lowest, highest = min(lowest, v), max(highest, v)
	}
	return lowest, highest, nil
}

// material is what the files held at one time. It never changes.
type material struct{ server, client *tls.Config }

func load(o Options) (*material, error) {
	lowest, highest, err := ParseProtocols(o.Protocols)
	if err != nil {
		return nil, fmt.Errorf("tls-protocols: %w", err)
	}
	roots, err := loadRoots(o)
	if err != nil {
		return nil, err
	}
	own, err := loadPair("tls", o.CertFile, o.KeyFile)
	if err != nil {
		return nil, err
	}
	asClient := own
	if o.ClientCertFile != "" || o.ClientKeyFile != "" {
		if asClient, err = loadPair("tls-client", o.ClientCertFile, o.ClientKeyFile); err != nil {
			return nil, err
		}
	}
	auth, relaxed := map[ClientAuth]tls.ClientAuthType{Optional: tls.VerifyClientCertIfGiven, Unasked: tls.NoClientCert}[o.AuthClients]
	if !relaxed {
		auth = tls.RequireAndVerifyClientCert
	}
	return &material{
		server: &tls.Config{
			MinVersion: lowest, MaxVersion: highest, Certificates: []tls.Certificate{own}, ClientAuth: auth, ClientCAs: roots,
			SessionTicketsDisabled: true, // a ticket would outlive the trust in its holder
		},
		client: &tls.Config{
			MinVersion: lowest, MaxVersion: highest,
			// Left to itself, the library holds back a certificate that the peer
			// would reject, which hides the cause.
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &asClient, nil },
			// The library's check, which includes the name, gives way to this one.
			InsecureSkipVerify: true,
			VerifyConnection:   func(s tls.ConnectionState) error { return verifyChain(s.PeerCertificates, roots) },
		},
	}, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	err := errors.New("the peer sent no certificate")
	if len(chain) > 0 {
		opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, cert := range chain[1:] {
			opts.Intermediates.AddCert(cert)
		}
		if _, err = chain[0].Verify(opts); err == nil {
			return nil
		}
	}
	return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
}

// loadPair returns an empty certificate if neither file is named. The errors of
// the library name the kinds of PEM block, never their content.
func loadPair(prefix, certFile, keyFile string) (pair tls.Certificate, err error) {
	if certFile == "" && keyFile == "" {
		return pair, nil
	}
	if certFile == "" || keyFile == "" {
		return pair, fmt.Errorf("%s-cert-file and %[1]s-key-file must be set together", prefix)
	}
	certPEM, _, err := readCertificates(certFile)
	if err != nil {
		return pair, fmt.Errorf("%s-cert-file: %w", prefix, err)
	}
	keyPEM, err := readFile(keyFile)
	if err == nil && (bytes.Contains(keyPEM, []byte("ENCRYPTED PRIVATE KEY-")) || bytes.Contains(keyPEM, []byte("4,ENCRYPTED"))) {
		err = errors.New("the key is encrypted, which is not supported: decrypt it with 'openssl pkey'")
	}
	if err == nil {
		pair, err = tls.X509KeyPair(certPEM, keyPEM)
	}
	if err != nil {
		return pair, fmt.Errorf("%s-key-file %s: %w", prefix, keyFile, err)
	}
	return pair, nil
}

var errNoCertificate = errors.New("it holds no PEM certificate")

// loadRoots never returns a nil pool, which would stand for the system's.
func loadRoots(o Options) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	add := func(path string) error {
		_, certs, err := readCertificates(path)
		for _, cert := range certs {
			roots.AddCert(cert)
		}
		return err
	}
	if o.CAFile != "" {
		if err := add(o.CAFile); err != nil {
			return nil, fmt.Errorf("tls-ca-cert-file: %w", err)
		}
	}
	paths, err := authorityFiles(o.CADir)
	if err != nil {
		return nil, fmt.Errorf("tls-ca-cert-dir: %w", err)
	}
	for _, path := range paths {
		if err := add(path); err != nil && !errors.Is(err, errNoCertificate) {
			return nil, fmt.Errorf("tls-ca-cert-dir: %w", err)
		}
	}
	if o.CADir != "" && roots.Equal(x509.NewCertPool()) {
		return nil, fmt.Errorf("tls-ca-cert-dir: %s has no certificate under a hashed name: run 'openssl rehash' on it", o.CADir)
	}
	return roots, nil
}

// authorityFiles returns the files of dir that OpenSSL would look at: those
// that "openssl rehash" has named. Whatever else lies there is not trusted.
func authorityFiles(dir string) (paths []string, err error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if hashed, _ := filepath.Match(strings.Repeat("[0-9a-f]", 8)+".[0-9]*", entry.Name()); hashed {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// readCertificates refuses a file with a block that is cut short. The library
// would pass over it, and so take half of a chain or a bundle for the whole.
func readCertificates(path string) (text []byte, certs []*x509.Certificate, err error) {
	if text, err = readFile(path); err != nil {
		return nil, nil, err
	}
	blocks := 0
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if blocks++; block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		certs = append(certs, cert)
	}
	switch {
	case blocks != bytes.Count(text, []byte("-----BEGIN")):
		return nil, nil, fmt.Errorf("%s: a PEM block is incomplete", path)
	case len(certs) == 0:
		return nil, nil, fmt.Errorf("%s: %w", path, errNoCertificate)
	}
	return text, certs, nil
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MB", path, maxFileSize>>20)
	}
	return text, err
}
