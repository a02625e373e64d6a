package transport

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

// issueCert issues a certificate for 127.0.0.1. If authority is nil, it creates a self-signed CA.
func issueCert(t *testing.T, authority *tls.Certificate) *tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		IsCA: authority == nil, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, public, authority.PrivateKey)
	check.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	check.NoError(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

// writePKI writes a client's files in one folder.
func writePKI(t *testing.T, dir string, trusted, issuer *tls.Certificate) string {
	t.Helper()
	client := issueCert(t, issuer)
	key, err := x509.MarshalPKCS8PrivateKey(client.PrivateKey)
	check.NoError(t, err)
	for name, block := range map[string]*pem.Block{
		"cacert.pem":     {Type: "CERTIFICATE", Bytes: trusted.Leaf.Raw},
		"clientcert.pem": {Type: "CERTIFICATE", Bytes: client.Leaf.Raw},
		"clientkey.pem":  {Type: "PRIVATE KEY", Bytes: key},
	} {
		sshtest.Write(t, filepath.Join(dir, name), string(pem.EncodeToMemory(block)))
	}
	return dir
}

// serveTLS requires a client certificate and then sends a status byte, as libvirtd does. "\x01" means that it accepts the certificate.
func serveTLS(t *testing.T, ca *tls.Certificate, status string) string {
	config := &tls.Config{Certificates: []tls.Certificate{*issueCert(t, ca)}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AddCert(ca.Leaf)
	listener, address := listenTCP(t)
	serve(t, tls.NewListener(listener, config), status+"secure")
	return "qemu+tls://" + address.String() + "/system"
}

func TestTLSFindsItsCertificates(t *testing.T) {
	ca, home := issueCert(t, nil), t.TempDir()
	uri := serveTLS(t, ca, "\x01")
	l := open(t, spec.Target{URI: uri}, session.Env{"HOME": home})
	check.PermanentWithRemedy(t, dialError(t, l), "pkipath=")

	flat := writePKI(t, t.TempDir(), ca, ca)
	reaches(t, open(t, spec.Target{URI: uri + "?pkipath=" + flat}, nil), "secure")

	for _, system := range []string{"CA/cacert.pem", "libvirt/clientcert.pem", "libvirt/private/clientkey.pem"} {
		check.NoError(t, os.MkdirAll(filepath.Join(l.pkiDir, filepath.Dir(system)), 0o700))
		check.NoError(t, os.Rename(filepath.Join(flat, filepath.Base(system)), filepath.Join(l.pkiDir, system)))
	}
	reaches(t, l, "secure")

	// The user's own files come first.
	writePKI(t, filepath.Join(home, ".pki", "libvirt"), issueCert(t, nil), ca)
	check.PermanentWithRemedy(t, dialError(t, l), "unknown authority")
	reaches(t, open(t, spec.Target{URI: uri + "?no_verify=1&pkipath=~/.pki/libvirt"}, session.Env{"HOME": home}), "secure")
}

func TestTLSFilesMayStartWithAByteOrderMark(t *testing.T) {
	ca := issueCert(t, nil)
	dir := writePKI(t, t.TempDir(), ca, ca)
	for _, path := range check.Must(filepath.Glob(dir + "/*.pem"))(t) {
		sshtest.Write(t, path, "\ufeff"+string(check.Must(os.ReadFile(path))(t)))
	}
	reaches(t, open(t, spec.Target{URI: serveTLS(t, ca, "\x01") + "?pkipath=" + dir}, nil), "secure")
}

func TestTLSRefusals(t *testing.T) {
	ca := issueCert(t, nil)
	good, foreign := "?pkipath="+writePKI(t, t.TempDir(), ca, ca), "?pkipath="+writePKI(t, t.TempDir(), ca, issueCert(t, nil))
	for uri, want := range map[string]string{
		serveTLS(t, ca, "\x01") + foreign:                                          "refused the client certificate",
		serveTLS(t, ca, "\x00") + good:                                             "refused the client certificate",
		"qemu://" + serveTCP(t, "SSH-2.0-OpenSSH\r\n").String() + "/system" + good: "does not speak TLS",
	} {
		check.PermanentWithRemedy(t, dialError(t, open(t, spec.Target{URI: uri}, nil)), want)
	}

	_, silent := listenTCP(t)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := open(t, spec.Target{URI: "qemu://" + silent.String() + "/system" + good}, nil).Libvirt(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent server gave %v", err)
	}
}

func TestTLSHangUpIsARefusalOnlyWhenRepeated(t *testing.T) {
	ca := issueCert(t, nil)
	config := &tls.Config{Certificates: []tls.Certificate{*issueCert(t, ca)}}
	listener, address := listenTCP(t)
	go func() {
		// The last connection closes before its handshake, as it would if the daemon were shutting down.
		for _, handshake := range []bool{true, true, true, false} {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if handshake {
				_ = tls.Server(conn, config).Handshake()
			}
			conn.Close()
		}
	}()
	l := open(t, spec.Target{URI: "qemu://" + address.String() + "/system?pkipath=" + writePKI(t, t.TempDir(), ca, ca)}, nil)
	check.PermanentWithRemedy(t, dialError(t, l), "tls_allowed_dn_list")
	check.Transient(t, dialError(t, l), "systemctl status")
}
