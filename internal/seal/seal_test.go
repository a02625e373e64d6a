package seal_test

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestAnyTextRoundTrips(t *testing.T) {
	key := seal.NewKey()
	rapid.Check(t, func(t *rapid.T) {
		box, want := seal.NewBox(), seal.Texts{}
		for _, raw := range rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 1, 200)).Draw(t, "texts") {
			class := rapid.SampledFrom([]seal.Class{seal.Secret, seal.Content, seal.Code}).Draw(t, "class")
			ref := box.Put(key, class, string(raw))
			if ref.Class() != class {
				t.Fatalf("%s is not of class %s", ref, class)
			}
			want[ref] = string(raw)
		}
		var decoded seal.Box
		check.NoError(t, json.Unmarshal(check.Must(json.Marshal(box))(t), &decoded))
		check.Equal(t, "the texts", check.Must(decoded.Open(key))(t), want)
	})
}

func TestABoxDependsOnlyOnItsKeyAndTexts(t *testing.T) {
	key, first, second := seal.NewKey(), seal.NewBox(), seal.NewBox()
	ref := first.Put(key, seal.Secret, "planted")
	second.Put(key, seal.Secret, "planted")
	second.Put(key, seal.Secret, "planted")
	check.Equal(t, "the ref of the empty text", second.Put(key, seal.Secret, ""), "")
	check.Equal(t, "the second box", second, first)
	if strings.Contains(string(first.Items[ref]), "planted") {
		t.Error("the text is not sealed")
	}
	if seal.NewBox().Put(seal.NewKey(), seal.Secret, "planted") == ref {
		t.Error("a text could be guessed from its ref")
	}
}

func TestOpenRefuses(t *testing.T) {
	for _, c := range []struct {
		name, want string
		corrupt    func(*seal.Box, seal.Ref, *seal.Key)
	}{
		{"another key", "another key", func(_ *seal.Box, _ seal.Ref, k *seal.Key) { *k = seal.NewKey() }},
		{"a changed byte", "another key", func(b *seal.Box, r seal.Ref, _ *seal.Key) { b.Items[r][30]++ }},
		{"a secret relabelled as code", "another key", func(b *seal.Box, r seal.Ref, _ *seal.Key) { b.Items["code:0"] = b.Items[r] }},
		{"a truncated item", "truncated", func(b *seal.Box, r seal.Ref, _ *seal.Key) { b.Items[r] = b.Items[r][:5] }},
		{"a newer format", "format 2", func(b *seal.Box, _ seal.Ref, _ *seal.Key) { b.Version++ }},
	} {
		key, box := seal.NewKey(), seal.NewBox()
		c.corrupt(&box, box.Put(key, seal.Secret, "planted"), &key)
		if texts, err := box.Open(key); texts != nil || !fault.IsPermanent(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, %v", c.name, texts, err)
		}
	}
}

func TestParseKey(t *testing.T) {
	key := seal.NewKey()
	if got, err := seal.ParseKey(" " + key.Encode() + "\r\n"); err != nil || got != key {
		t.Errorf("a key as it is pasted: %v", err)
	}
	for _, text := range []string{"", "my passphrase", key.Encode()[4:], "AAAA" + key.Encode()} {
		if _, err := seal.ParseKey(text); !fault.IsPermanent(err) || text != "" && strings.Contains(err.Error(), text) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

var texts = seal.Texts{
	"secret:1":  "pw",
	"secret:2":  "pw-and-more",
	"content:3": "-----BEGIN KEY-----\r\n  c2VjcmV0IGxpbmU\n\nyes\n",
	"code:4":    "join --token pw-and-more",
}

func TestRedactor(t *testing.T) {
	for log, want := range map[string]string{
		"login pw failed":         "login * failed",
		"token=pw-and-more.":      "token=*.",
		"line 2: c2VjcmV0IGxpbmU": "line 2: *",
		"yes, join --token":       "yes, join --token",
		"b64 " + base64.StdEncoding.EncodeToString([]byte(texts["content:3"])): "b64 *",
	} {
		if got := strings.ReplaceAll(texts.Redactor().Replace(log), seal.Mask, "*"); got != want {
			t.Errorf("%q became %q, want %q", log, got, want)
		}
	}
	for _, user := range []string{"a", "ab", "abc"} {
		auth := base64.StdEncoding.EncodeToString([]byte(user + ":pw-and-more"))
		if got := texts.Redactor().Replace(auth); !strings.Contains(got, seal.Mask) {
			t.Errorf("the password of %q stays in %s", user, got)
		}
	}
}

func TestMaskedShowsOnlyCode(t *testing.T) {
	want := seal.Texts{"secret:1": seal.Mask, "secret:2": seal.Mask, "content:3": seal.Mask, "code:4": "join --token " + seal.Mask}
	check.Equal(t, "the masked texts", texts.Masked(), want)
}
