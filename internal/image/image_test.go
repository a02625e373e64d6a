package image

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
)

func TestPlainFilesAreUsedInPlace(t *testing.T) {
	for command, want := range map[string]File{
		"qemu-img create -qf qcow2 d 3G; cat d":                {Format: "qcow2", VirtualSize: 3 << 30},
		"qemu-img create -qf qcow2 -o compat=0.10 d 1T; cat d": {Format: "qcow2", VirtualSize: 1 << 40},
		"qemu-img create -qf raw d 1M; cat d":                  {Format: "raw", VirtualSize: 1 << 20},
	} {
		content := pipe(t, nil, command)
		want.Path, want.Bytes = write(t, content), int64(len(content))
		want.Edition, want.inPlace = "sha256:"+sum(content), true
		// The checksum has a prefix, upper case and spaces, as when people paste it. There is no cache folder.
		source := Source{want.Path, " SHA256:" + strings.ToUpper(sum(content)) + "\n"}
		check.Equal(t, command, mustFetch(t, nil, source, content), want)
	}
	iso := pipe(t, nil, "genisoimage -quiet .")
	if got := mustFetch(t, nil, Source{Location: write(t, iso)}, iso); got.Format != "raw" {
		t.Errorf("an ISO is %s", got.Format)
	}
}

func TestUnusableFilesAreRefused(t *testing.T) {
	const qcow2 = "qemu-img create -qf qcow2 "
	for command, want := range map[string]string{
		"qemu-img create -qf vmdk d 1M; cat d":                                                            "qemu-img convert",
		"qemu-img create -qf vmdk -o subformat=monolithicFlat d 1M; cat d":                                "VMDK",
		"qemu-img create -qf vhdx d 1M; cat d":                                                            "VHDX",
		"qemu-img create -qf vpc d 1M; cat d":                                                             "VHD",
		"qemu-img create -qf vpc -o subformat=fixed d 1M; cat d":                                          "VHD",
		"qemu-img create -qf vdi d 1M; xz <d":                                                             "VDI",
		"qemu-img create -qf qed d 1M; cat d":                                                             "QED",
		"qemu-img create -qf qcow d 1M; cat d":                                                            "version 1",
		"qemu-img create -qf parallels d 1M; cat d":                                                       "Parallels",
		qcow2 + "b 1M; " + qcow2 + "-F qcow2 -b b d; cat d":                                               "backing file",
		qcow2 + "-o data_file=data d 1M; cat d":                                                           "another file",
		qcow2 + "d 1M; head -c 70000 d":                                                                   "truncated",
		qcow2 + "d 1M; head -c 20 d":                                                                      "truncated",
		qcow2 + "--object secret,id=s,data=x -o encrypt.format=aes,encrypt.key-secret=s d 1M 2>&-; cat d": "encrypted",
		"cat >d; tar cz d":                                                                                "tar archive",
		"gzip | xz":                                                                                       "compressed twice",
		"gzip | head -c 9000":                                                                             "gzip data is damaged",
		"xz | head -c 9000":                                                                               "xz data is damaged",
		"xz | head -c 8":                                                                                  "xz data is damaged",
		"bzip2 | head -c 9000":                                                                            "bzip2 data is damaged",
		"zstd | head -c 200000":                                                                           "zstd data is damaged",
		"true":                                                                                            "empty",
		`printf '\357\273\277\n<!DOCTYPE html>\n<p>Log in'`:                                               "web page",
		"echo version https://git-lfs.github.com/spec/v1":                                                 "git lfs pull",
	} {
		env := newEnv(t)
		t.Log(command)
		check.PermanentWithRemedy(t, fetchError(t, env, Source{Location: write(t, pipe(t, disk(1), command))}), want)
		if left := largeFiles(t, env); len(left) > 0 {
			t.Errorf("%s left %v", command, left)
		}
	}
}

func TestBadSourcesAreRefused(t *testing.T) {
	path, fifo := write(t, disk(1)), filepath.Join(t.TempDir(), "fifo")
	check.NoError(t, syscall.Mkfifo(fifo, 0o600))
	for source, want := range map[Source]string{
		{Location: path + "x"}:          path + "x: no such file",
		{Location: "file://" + fifo}:    "not a regular file",
		{Location: filepath.Dir(path)}:  "not a regular file",
		{Location: "debian12"}:          "debian-12, debian-13",
		{Location: "ftp://127.0.0.1/x"}: "HTTP or HTTPS",
		{path, "9f2c"}:                  "64 hexadecimal digits",
		{path, sum(nil)}:                "its checksum is " + sum(disk(1)),
	} {
		check.PermanentWithRemedy(t, fetchError(t, newEnv(t), source), want)
	}
}

func TestUnpacking(t *testing.T) {
	hole := make([]byte, 4<<20)
	content := bytes.Join([][]byte{disk(1), hole, disk(2), hole}, nil)
	for _, command := range []string{"gzip", "xz -0", "xz -0 --block-size=1MiB", "bzip2", "zstd", "zstd --long=31", "pzstd -c", "cat >d; head -c 999 d | gzip; tail -c +1000 d | gzip"} {
		t.Run(command, func(t *testing.T) {
			packed, env := pipe(t, content, command), newEnv(t)
			check.PermanentWithRemedy(t, fetchError(t, env, Source{write(t, packed), sum(content)}), "as published")
			mustFetch(t, env, Source{write(t, packed), sum(packed)}, content)
			file := mustFetch(t, env, Source{newServer(t, withETag(packed)).source().Location, sum(packed)}, content)
			var stat syscall.Stat_t
			check.NoError(t, syscall.Stat(file.Path, &stat))
			if used := stat.Blocks * 512; used > 2<<20 {
				t.Errorf("the zeros take room: %d bytes", used)
			}
			if files := largeFiles(t, env); len(files) != 2 {
				t.Errorf("the cache holds %v, want just the two images", files)
			}
		})
	}
}

func TestLocalFileIsUnpackedOncePerEdition(t *testing.T) {
	env, source := newEnv(t), Source{Location: write(t, pipe(t, disk(1), "gzip"))}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := Fetch(ctx, env, source, func(Progress) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled unpacking gave %v", err)
	}
	first := mustFetch(t, env, source, disk(1))
	if again := mustFetch(t, env, source, disk(1)); again != first {
		t.Errorf("unpacked again: %v, then %v", first, again)
	}
	check.NoError(t, os.WriteFile(source.Location, pipe(t, disk(2), "gzip"), 0o600))
	mustFetch(t, env, source, disk(2))
	if files := largeFiles(t, env); len(files) != 1 {
		t.Errorf("the cache holds %v", files)
	}
}

func TestCacheFolder(t *testing.T) {
	dir, source := t.TempDir(), Source{Location: write(t, pipe(t, disk(1), "gzip"))}
	env := session.Env{}
	check.PermanentWithRemedy(t, fetchError(t, env, source), "DROVER_CACHE")
	for _, step := range [][2]string{{"HOME", "/.cache/drover/images/"}, {"XDG_CACHE_HOME", "/drover/images/"}, {"DROVER_CACHE", "/images/"}} {
		env[step[0]] = dir
		if file := mustFetch(t, env, source, disk(1)); !strings.HasPrefix(file.Path, dir+step[1]) {
			t.Errorf("with %s the image is at %s", step[0], file.Path)
		}
	}
	for _, unusable := range []string{"relative", source.Location} {
		check.PermanentWithRemedy(t, fetchError(t, session.Env{"DROVER_CACHE": unusable}, source), "DROVER_CACHE")
	}
}
