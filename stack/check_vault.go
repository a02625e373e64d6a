package stack

import (
	"crypto/tls"
	"strings"
)

func (c *checker) checkVault(u unit, n *node) {
	v, listener, etcd := u.settings.Roles.Vault, n.at("tls"), n.at("etcd")
	c.checkKeyPair(listener, v.TLS.Certificate, v.TLS.Key)
	if v.TLS.ClientAuth && !listener.has("ca") {
		c.problem(listener.at("client_auth"), "needs ca, which signs the clients' certificates")
	}

	c.checkLogin(etcd)
	c.checkKeyPair(etcd, v.Etcd.Certificate, v.Etcd.Key)
	if etcd.has("certificate") != etcd.has("key") {
		c.problem(etcd, "needs both certificate and key, or neither")
	}
	if urls := etcd.at("urls"); urls.sound() && len(urls.entries()) == 0 {
		c.problem(urls, "needs at least one URL")
	}
	for _, url := range etcd.at("urls").entries() {
		if strings.HasPrefix(url.text(), "http:") && (etcd.has("ca") || etcd.has("certificate")) {
			c.problem(url, "must be https, or Vault would ignore etcd's ca and certificate")
		}
	}
}

// checkKeyPair refuses a key that is not its certificate's. A fault in either alone has been reported.
func (c *checker) checkKeyPair(n *node, certificate, key Secret) {
	if pemCertificates(certificate.Reveal()) != nil || pemKey(key.Reveal()) != nil {
		return
	}
	if _, err := tls.X509KeyPair([]byte(certificate.Reveal()), []byte(key.Reveal())); err != nil {
		c.problem(place(n, "key"), "is not the key of the first certificate in `certificate`")
	}
}
