package stack

import (
	"crypto/tls"
	"strings"
)

// Vault makes the machine a Vault server that keeps its data in etcd.
type Vault struct {
	// Hostname is the name that the server advertises to clients and peers. The default is the machine's address.
	Hostname string   `yaml:"hostname" is:"host"`
	TLS      VaultTLS `yaml:"tls" need:"yes"`
	Etcd     Etcd     `yaml:"etcd" need:"yes"`
	Release  `yaml:",inline"`
}

// VaultTLS holds the certificate and key of Vault's listener, and says which clients it accepts. Certificates and keys are PEM text.
type VaultTLS struct {
	Certificate Secret `yaml:"certificate" is:"pem cert" need:"yes"`
	Key         Secret `yaml:"key" is:"pem key" need:"yes"`
	CA          Secret `yaml:"ca" is:"pem cert"`
	// ClientAuth accepts only clients with a certificate that CA signed.
	ClientAuth bool `yaml:"client_auth"`
}

// Etcd is Vault's storage. Vault logs in with a certificate, a password, both or neither.
type Etcd struct {
	URLs        []string `yaml:"urls" is:"endpoint" need:"yes"`
	Prefix      string   `yaml:"prefix" is:"line" default:"/vault/"`
	CA          Secret   `yaml:"ca" is:"pem cert"`
	Certificate Secret   `yaml:"certificate" is:"pem cert"`
	Key         Secret   `yaml:"key" is:"pem key"`
	User        string   `yaml:"user" is:"login"`
	Password    Secret   `yaml:"password" is:"line"`
}

func (v *Vault) check(c *checker, _ machineSet, n *node) {
	listener, etcd := n.at("tls"), n.at("etcd")
	c.checkKeyPair(listener, v.TLS.Certificate, v.TLS.Key)
	if v.TLS.ClientAuth && !listener.has("ca") {
		c.problem(listener.at("client_auth"), "needs ca, which signs the clients' certificates")
	}

	c.checkLogin(etcd)
	c.checkKeyPair(etcd, v.Etcd.Certificate, v.Etcd.Key)
	if etcd.has("certificate") != etcd.has("key") {
		c.problem(etcd, "needs both certificate and key, or neither")
	}
	if urls := etcd.at("urls"); urls.valid() && len(urls.entries()) == 0 {
		c.problem(urls, "needs at least one URL")
	}
	for _, url := range etcd.at("urls").entries() {
		if strings.HasPrefix(url.text(), "http:") && (etcd.has("ca") || etcd.has("certificate")) {
			c.problem(url, "must be https, or Vault would ignore etcd's ca and certificate")
		}
	}
	c.checkRelease(n)
}

func (*Vault) traits(n *node) roleTraits {
	return roleTraits{needsCloudInit: true, pushed: true, hasLog: true, ports: []portClaim{{fixedPort, 8200, "Vault", n}, {fixedPort, 8201, "Vault", n}}}
}

// checkKeyPair refuses a key that does not match its certificate. An invalid key or certificate has already been reported.
func (c *checker) checkKeyPair(n *node, certificate, key Secret) {
	if pemCertificates(certificate.Reveal()) != nil || pemKey(key.Reveal()) != nil {
		return
	}
	if _, err := tls.X509KeyPair([]byte(certificate.Reveal()), []byte(key.Reveal())); err != nil {
		c.problem(childOrSelf(n, "key"), "is not the key of the first certificate in `certificate`")
	}
}
