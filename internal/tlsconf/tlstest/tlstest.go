// Package tlstest makes certificates for tests.
package tlstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"time"

	"github.com/picket-ha/picket/internal/tlsconf"
)

// T is what this package needs of a test.
type T interface {
	Helper()
	Fatal(args ...any)
	TempDir() string
}

// Authority is a CA whose files last as long as a test.
type Authority struct {
	// File holds its certificate.
	File string

	t    T
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority returns a CA that has signed itself.
func NewAuthority(t T, name string) *Authority {
	a := &Authority{t: t}
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	var files Identity
	a.cert, a.key, files = a.sign(name, template, time.Now().Add(24*time.Hour))
	a.File = files.CertFile
	return a
}

// Identity is a certificate, its key, and the CA that its holder trusts.
type Identity struct{ CertFile, KeyFile, CAFile string }

// Issue returns a certificate for a server or a client. It holds no address.
func (a *Authority) Issue(name string) Identity {
	return a.IssueUntil(name, time.Now().Add(24*time.Hour))
}

// IssueUntil is Issue with a time of expiry.
func (a *Authority) IssueUntil(name string, expiry time.Time) Identity {
	_, _, id := a.sign(name, &x509.Certificate{KeyUsage: x509.KeyUsageDigitalSignature}, expiry)
	return id
}

func (a *Authority) sign(name string, template *x509.Certificate, expiry time.Time) (*x509.Certificate, *ecdsa.PrivateKey, Identity) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.check(err)
	template.Subject, template.NotBefore, template.NotAfter = pkix.Name{CommonName: name}, time.Now().Add(-48*time.Hour), expiry
	parent, signer := a.cert, a.key
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	a.check(err)
	cert, err := x509.ParseCertificate(der)
	a.check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	a.check(err)
	dir := a.t.TempDir()
	id := Identity{filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), a.File}
	a.check(os.WriteFile(id.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	a.check(os.WriteFile(id.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return cert, key, id
}

func (a *Authority) check(err error) {
	if err != nil {
		a.t.Helper()
		a.t.Fatal(err)
	}
}

// Options returns the identity as a store takes it.
func (id Identity) Options() tlsconf.Options {
	return tlsconf.Options{CertFile: id.CertFile, KeyFile: id.KeyFile, CAFile: id.CAFile}
}

// Lines returns the identity as lines of a config file.
func (id Identity) Lines() []string {
	return []string{"tls-cert-file " + id.CertFile, "tls-key-file " + id.KeyFile, "tls-ca-cert-file " + id.CAFile}
}

// Become overwrites the certificate and key of id with those of next.
func (id Identity) Become(t T, next Identity) {
	t.Helper()
	for to, from := range map[string]string{id.CertFile: next.CertFile, id.KeyFile: next.KeyFile} {
		text, err := os.ReadFile(from)
		if err == nil {
			err = os.WriteFile(to, text, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Bundle returns a new file with the certificates of several CAs.
func Bundle(t T, authorities ...*Authority) string {
	var text []byte
	for _, a := range authorities {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.cert.Raw})...)
	}
	path := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
