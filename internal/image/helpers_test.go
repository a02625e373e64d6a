package image

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
)

// disk returns a raw image's bytes, the same for the same seed.
func disk(seed byte) []byte {
	content := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

func sum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func write(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my disk #1?.img")
	check.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// pipe runs content through a shell command.
func pipe(t *testing.T, content []byte, command string) []byte {
	t.Helper()
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir, cmd.Stdin, cmd.Stderr = t.TempDir(), bytes.NewReader(content), t.Output()
	out, err := cmd.Output()
	check.NoError(t, err)
	return out
}

func newEnv(t *testing.T) session.Env { return session.Env{"DROVER_CACHE": t.TempDir()} }

// mustFetch fetches a source, and checks the image's content.
func mustFetch(t *testing.T, env session.Env, source Source, want []byte) File {
	t.Helper()
	file, err := Fetch(t.Context(), env, source, nil)
	checkContent(t, file, err, want)
	return file
}

func checkContent(t *testing.T, file File, err error, want []byte) {
	t.Helper()
	check.NoError(t, err)
	got, err := os.ReadFile(file.Path)
	check.NoError(t, err)
	if !bytes.Equal(got, want) || file.Bytes != int64(len(want)) {
		t.Fatalf("%+v holds %d bytes that are not the %d wanted", file, len(got), len(want))
	}
}

func fetchError(t *testing.T, env session.Env, source Source) error {
	_, err := Fetch(t.Context(), env, source, nil)
	return err
}

// largeFiles lists the images and partial downloads in the cache, leaving out small files such as manifests.
func largeFiles(t *testing.T, env session.Env) (paths []string) {
	t.Helper()
	check.NoError(t, filepath.WalkDir(env["DROVER_CACHE"], func(path string, _ fs.DirEntry, err error) error {
		if info, _ := os.Stat(path); info != nil && !info.IsDir() && info.Size() > 1000 {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// testServer is a web server whose handler a test can change. It records the Range header of each GET for an image.
type testServer struct {
	*httptest.Server
	mu      sync.Mutex
	handler http.HandlerFunc
	gets    []string
}

func newServer(t *testing.T, handler http.HandlerFunc) *testServer {
	s := newUnstartedServer(t, handler)
	s.Start()
	return s
}

func newTLSServer(t *testing.T, handler http.HandlerFunc) *testServer {
	s := newUnstartedServer(t, handler)
	s.StartTLS()
	return s
}

func newUnstartedServer(t *testing.T, handler http.HandlerFunc) *testServer {
	s := &testServer{handler: handler}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".img") {
			s.gets = append(s.gets, r.Header.Get("Range"))
		}
		handler := s.handler
		s.mu.Unlock()
		handler(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(s.Close)
	return s
}

// env returns an environment with an empty cache, which trusts the server's certificate.
func (s *testServer) env(t *testing.T) session.Env {
	env := newEnv(t)
	if s.TLS != nil {
		env["SSL_CERT_FILE"] = write(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
	}
	return env
}

func (s *testServer) source() Source { return Source{Location: s.URL + "/disk.img"} }

func (s *testServer) set(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = handler
}

func (s *testServer) wantGets(t *testing.T, ranges ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	check.Equal(t, "the ranges of the GETs", s.gets, ranges)
	s.gets = nil
}

// withETag serves content with an ETag, and honours Range and If-Range.
func withETag(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"`+sum(content)+`"`)
		withDate(content, time.Time{})(w, r)
	}
}

func withDate(content []byte, modified time.Time) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", modified, bytes.NewReader(content))
	}
}

const (
	cutAt       = 100_000
	resumeRange = "bytes=99999-"
)

// interrupted sends the first cutAt bytes of a handler's response. Then it closes the connection, or sends nothing more if silent is
// true.
func interrupted(handler http.HandlerFunc, silent bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		handler(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(cutAt))
		_ = http.NewResponseController(w).Flush()
		if silent {
			<-r.Context().Done()
		}
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}
