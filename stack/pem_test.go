package stack

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestCertificateAndKeyFormats(t *testing.T) {
	workIn(t)
	if out, err := exec.Command("sh", "-ec", `
		for name in a b; do openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -keyout $name.key -out $name.crt; done
		cat a.crt b.crt >chain.crt; cat b.crt a.crt >reversed.crt; cat a.key a.crt >both.pem; head -n 3 a.crt | cat a.crt - >cut.crt
		openssl x509 -text -in a.crt >text.crt; openssl x509 -outform der -in a.crt >der.crt
		{ printf '\357\273\277'; sed 's/$/\r/' a.crt; } >windows.crt; tr '\n' ' ' <a.crt >flat.crt
		openssl ec -in a.key -out sec1.key; openssl pkey -aes128 -passout pass:word -in a.key -out locked.key
		openssl ec -aes128 -passout pass:word -in a.key -out locked-sec1.key`).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	file := func(certificate, key string) string {
		return box + `    roles: {vault: {etcd: {urls: "https://etcd"}, tls: {certificate: {file: ` + certificate + `}, key: {file: ` + key + `}}}}`
	}
	for _, pair := range [][2]string{{"chain.crt", "a.key"}, {"both.pem", "both.pem"}, {"text.crt", "sec1.key"}, {"windows.crt", "a.key"}} {
		check.Equal(t, "what is missing", len(loadText(t, file(pair[0], pair[1])).Missing), 0)
	}
	for _, test := range [][3]string{
		{"a.crt", "b.key", "tls.key: is not the key of the first certificate"},
		{"reversed.crt", "a.key", "tls.key: is not the key of the first certificate"},
		{"a.key", "a.crt", "has no PEM certificate"},
		{"cut.crt", "a.key", "cut short"},
		{"flat.crt", "a.key", "lost its line breaks"},
		{"der.crt", "a.key", "der.crt: "},
		{"a.crt", "locked.key", "has a passphrase"},
		{"a.crt", "locked-sec1.key", "has a passphrase"},
	} {
		if got := loadError(t, file(test[0], test[1])); !strings.Contains(got, test[2]) {
			t.Errorf("%s and %s: got %q, want %q", test[0], test[1], got, test[2])
		}
	}
}
