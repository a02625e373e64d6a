package database

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
)

// The layout of SQLite's write-ahead log: https://www.sqlite.org/fileformat2.html#the_write_ahead_log
const (
	logMagic        = 0x377f0682
	logHeaderSize   = 32
	frameHeaderSize = 24
)

// checkLog finds damage in the write-ahead log. SQLite does not report such damage: it silently drops everything after the first
// bad checksum. The database would then return to an earlier state, and runs that have ended would start again.
func (f File) checkLog() error {
	log, err := os.ReadFile(string(f) + "-wal")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || len(log) <= logHeaderSize {
		return err
	}
	magic := binary.BigEndian.Uint32(log)
	sum := checksum{order: binary.LittleEndian}
	if magic&1 == 1 {
		sum.order = binary.BigEndian
	}
	if sum.add(log[:24]); magic&^1 != logMagic || !sum.equals(log[24:]) {
		return damaged("its write-ahead log has a bad header")
	}

	salt, frameSize := log[16:24], frameHeaderSize+int(binary.BigEndian.Uint32(log[8:]))
	valid, lostCommits := true, 0
	for rest := log[logHeaderSize:]; len(rest) >= frameSize; rest = rest[frameSize:] {
		// A frame with another salt is left over from an earlier use of the file.
		current, isCommit := bytes.Equal(rest[8:16], salt), binary.BigEndian.Uint32(rest[4:]) != 0
		sum.add(rest[:8])
		sum.add(rest[frameHeaderSize:frameSize])
		if valid = valid && current && sum.equals(rest[16:]); !valid && current && isCommit {
			lostCommits++
		}
	}
	// One lost commit is normal. A crash can leave the last transaction half written, and that one was never reported as
	// successful.
	if lostCommits > 1 {
		return damaged("its write-ahead log has a bad page")
	}
	return nil
}

// checksum is the running checksum of a log.
type checksum struct {
	order         binary.ByteOrder
	first, second uint32
}

func (c *checksum) add(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		c.first += c.order.Uint32(data) + c.second
		c.second += c.order.Uint32(data[4:]) + c.first
	}
}

func (c *checksum) equals(stored []byte) bool {
	return c.first == binary.BigEndian.Uint32(stored) && c.second == binary.BigEndian.Uint32(stored[4:])
}
