package seal

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestAScrubberMasksWhatLooksLikeASecret(t *testing.T) {
	keyLine := strings.Repeat("Ab3+", 16)
	for text, want := range map[string]string{
		"root:$y$j9T$F5Jx5fExrKuPp53xLKQ..1$X3DX6M94c7o.9agCG9:19000:": "root:********:19000:",
		"get https://me:p@ss@repo.test/x":                              "get https://me:********@repo.test/x",
		"Authorization: Bearer abc.def":                                "Authorization: Bearer ********",
		`DB_PASSWORD=abc K3S_TOKEN='a b' {"api_key": "a\"b"}`:          `DB_PASSWORD=******** K3S_TOKEN='********' {"api_key": "********"}`,
		"<graphics passwd='abc' port='1'/>":                            "<graphics passwd='********' port='1'/>",
		"k3s agent --token abc --debug":                                "k3s agent --token ******** --debug",
		"ssh: " + keyLine + "\n":                                       "ssh: ********\n",
		`key="-----BEGIN PRIVATE KEY-----\nAb3\n-----END PRIVATE KEY`:  `key="********`,

		"a: -----BEGIN RSA PRIVATE KEY-----\na: Ab3==\na: -----END RSA PRIVATE KEY-----\nnext": "a: ********\na: ********\na: -----END RSA PRIVATE KEY-----\nnext",
		"Set the following 'random' passwords\nroot:abc\nme:def\n\nfile:12\n":                  "Set the following 'random' passwords\nroot:********\nme:********\n\nfile:12\n",
	} {
		check.Equal(t, text, NewScrubber().Scrub(text), want)
	}
}

func TestAScrubberKeepsOrdinaryText(t *testing.T) {
	s := NewScrubber(Texts{"content:1": "1", "content:2": "true", "content:3": "prod", "code:1": "login --token $TOKEN --password /etc/app/pw\necho hello world"})
	text := "sha256:" + strings.Repeat("0a", 32) + " production is true for 1 user\nFailed password for root; $TOKEN in /etc/app/pw: größe\nhello world\n"
	check.Equal(t, "the text", s.Scrub(text), text)
}

func TestAScrubberMasksOtherFormsOfKnownSecrets(t *testing.T) {
	s := NewScrubber(
		Texts{"secret:1": `it's "a" <secret>`, "secret:2": "pä$sword's", "content:1": "k9x2", "content:2": "user = me\ndb_password = from-a-file\n"},
		Texts{
			"code:1": "curl --api-key from-a-command https://me:from-a-url@host.test",
			"code:2": "#cloud-config\nchpasswd: {list: ['root:from-a-list']}\nwrite_files: [{content: ZnJvbS1iYXNlNjQ=}]",
			"code:3": `{"storage": {"files": [{"contents": {"source": "data:,from%20ignition"}}]}}`,
		})
	for _, form := range []string{
		`it'\''s "a" <secret>`, `it's \"a\" <secret>`, "it&apos;s &quot;a&quot; &lt;secret&gt;", "it%27s+%22a%22+%3Csecret%3E",
		`pä\$sword's`, `p\u00e4$sword's`, `p\303\244$sword\'s`,
		"k9x2", "from-a-file", "from-a-command", "from-a-url", "from-a-list", "from-base64", "from ignition",
	} {
		check.Equal(t, form, s.Scrub("("+form+")"), "("+Mask+")")
	}
}

// A guest can print megabytes in one line. A search that starts again for each secret would take minutes.
func TestAScrubberMasksEverySecretOfALongLine(t *testing.T) {
	const secrets = 20000
	line := strings.Repeat("token=x "+strings.Repeat("Ab3+", 16)+" ", secrets)
	check.Equal(t, "the masks", strings.Count(NewScrubber().Scrub(line), Mask), 2*secrets)
}
