package transport

import (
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
)

const pkiRemedy = "put cacert.pem, clientcert.pem and clientkey.pem in ~/.pki/libvirt, or name their folder with pkipath= in the URI"

var errNotAdmitted = errors.New("it hung up after the handshake")

func (l *Link) dialTLS(ctx context.Context) (net.Conn, error) {
	config, err := l.tlsConfig()
	if err != nil {
		return nil, err
	}
	conn, err := l.shakeHands(ctx, config)
	// libvirt hangs up on a certificate that it dislikes, just as it does when it dies. But it does not die at that moment twice.
	if errors.Is(err, errNotAdmitted) {
		return l.shakeHands(ctx, config)
	}
	return conn, err
}

func (l *Link) shakeHands(ctx context.Context, config *tls.Config) (net.Conn, error) {
	raw, err := l.dialTCP(ctx)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	stop := context.AfterFunc(limited, func() { raw.Close() })
	conn := tls.Client(raw, config)
	err = awaitAdmission(conn)
	if !stop() {
		err = limited.Err()
	}
	if err != nil {
		raw.Close()
		return nil, l.explainTLS(err)
	}
	return conn, nil
}

// awaitAdmission shakes hands and reads the one byte by which libvirt says that it accepts the client's certificate.
func awaitAdmission(conn *tls.Conn) error {
	if err := conn.Handshake(); err != nil {
		return err
	}
	var verdict [1]byte
	_, err := io.ReadFull(conn, verdict[:])
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || (err == nil && verdict[0] != 1) {
		return errNotAdmitted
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
	if op, ok := errors.AsType[*net.OpError](err); (ok && op.Op == "remote error") || errors.Is(err, errNotAdmitted) {
		return fault.Permanent("%s refused the client certificate: %w", server, err).
			Try("check that the hypervisor's CA signed clientcert.pem, that it has not expired, and that tls_allowed_dn_list admits it")
	}
	return fmt.Errorf("TLS handshake with %s: %w: %s", server, err, checkDaemon)
}

func (l *Link) tlsConfig() (*tls.Config, error) {
	ca, cert, key := l.pkiFiles()
	pair, err := tls.LoadX509KeyPair(cert, key)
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
	authorities, err := os.ReadFile(ca)
	if err != nil {
		return nil, fault.Permanent("load the CA certificate: %w", err).Try(pkiRemedy)
	}
	if !config.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fault.Permanent("%s holds no PEM certificate", ca).Try("copy the hypervisor's /etc/pki/CA/cacert.pem there")
	}
	return config, nil
}

// pkiFiles looks in pkipath alone, or else in the user's folder and then the system's. The certificate and its key go together.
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
