package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/textfile"
)

const pkiRemedy = "put cacert.pem, clientcert.pem and clientkey.pem in ~/.pki/libvirt, or give their folder with pkipath= in the URI"

var errNotAccepted = errors.New("it closed the connection after the handshake")

func (l *Link) dialTLS(ctx context.Context) (net.Conn, error) {
	config, err := l.tlsConfig()
	if err != nil {
		return nil, err
	}
	conn, err := l.handshake(ctx, config)
	// libvirt closes the connection when it rejects a certificate, and the same happens when it crashes.
	// Try once more: it is unlikely to crash at the same point twice.
	if errors.Is(err, errNotAccepted) {
		return l.handshake(ctx, config)
	}
	return conn, err
}

func (l *Link) handshake(ctx context.Context, config *tls.Config) (net.Conn, error) {
	raw, err := l.dialTCP(ctx)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	stop := context.AfterFunc(limited, func() { raw.Close() })
	conn := tls.Client(raw, config)
	err = awaitAcceptance(conn)
	if !stop() {
		err = limited.Err()
	}
	if err != nil {
		raw.Close()
		return nil, l.explainTLS(err)
	}
	return conn, nil
}

// awaitAcceptance does the TLS handshake, and then reads the byte that libvirt sends if it accepts the client's certificate.
func awaitAcceptance(conn *tls.Conn) error {
	if err := conn.Handshake(); err != nil {
		return err
	}
	var status [1]byte
	_, err := io.ReadFull(conn, status[:])
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || (err == nil && status[0] != 1) {
		return errNotAccepted
	}
	return err
}

func (l *Link) explainTLS(err error) error {
	server := l.endpoint.hostPort()
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Permanent("%s: %w", server, err).
			Try("use the hypervisor's cacert.pem, and a host name that its certificate lists under subjectAltName")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fault.Permanent("%s does not speak TLS", server).Try("check the port; libvirt's is 16514")
	}
	// crypto/tls reports the peer's alerts only in this form.
	if op, ok := errors.AsType[*net.OpError](err); (ok && op.Op == "remote error") || errors.Is(err, errNotAccepted) {
		return fault.Permanent("%s refused the client certificate: %w", server, err).
			Try("check that the hypervisor's CA signed clientcert.pem, that it has not expired, and that tls_allowed_dn_list allows it")
	}
	return fmt.Errorf("TLS handshake with %s: %w: %s", server, err, checkDaemon)
}

func (l *Link) tlsConfig() (*tls.Config, error) {
	ca, cert, key := l.pkiFiles()
	pair, err := loadKeyPair(cert, key)
	if err != nil {
		return nil, fault.Permanent("load the client certificate %s: %w", cert, err).Try(pkiRemedy)
	}
	config := &tls.Config{
		ServerName:         l.endpoint.host,
		Certificates:       []tls.Certificate{pair},
		RootCAs:            x509.NewCertPool(),
		InsecureSkipVerify: l.endpoint.noVerify,
	}
	if l.endpoint.noVerify {
		return config, nil
	}
	authorities, err := textfile.ReadPEM(ca)
	if err != nil {
		return nil, fault.Permanent("load the CA certificate: %w", err).Try(pkiRemedy)
	}
	if !config.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fault.Permanent("%s holds no PEM certificate", ca).Try("copy the hypervisor's /etc/pki/CA/cacert.pem there")
	}
	return config, nil
}

func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := textfile.ReadPEM(certFile)
	key, keyErr := textfile.ReadPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// pkiFiles returns the paths of the TLS files. If pkipath is set, it looks only there. Otherwise it tries the user's folder,
// and then the system's. The client certificate and its key always come from the same one of these.
func (l *Link) pkiFiles() (ca, cert, key string) {
	dir := filepath.Join(l.env["HOME"], ".pki", "libvirt")
	if l.endpoint.pkiPath != "" {
		dir = l.expandHome(l.endpoint.pkiPath)
	}
	ca, cert, key = filepath.Join(dir, "cacert.pem"), filepath.Join(dir, "clientcert.pem"), filepath.Join(dir, "clientkey.pem")
	if l.endpoint.pkiPath != "" {
		return ca, cert, key
	}
	if _, err := os.Stat(ca); err != nil {
		ca = filepath.Join(l.pkiDir, "CA", "cacert.pem")
	}
	if _, err := os.Stat(cert); err != nil {
		cert, key = filepath.Join(l.pkiDir, "libvirt", "clientcert.pem"), filepath.Join(l.pkiDir, "libvirt", "private", "clientkey.pem")
	}
	return ca, cert, key
}
