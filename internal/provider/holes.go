package provider

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// HoleBlock is the unit in which an upload looks for zeros. A block that has only zeros can become a hole, which takes no space.
const HoleBlock = 64 << 10

var zeroBlock [HoleBlock]byte

// Blocks reads an image in blocks of HoleBlock bytes, and tells holes from data. Only the last block can be shorter.
type Blocks struct{ *bufio.Reader }

// NewBlocks returns the Blocks of an image.
func NewBlocks(image io.Reader) Blocks { return Blocks{bufio.NewReaderSize(image, 16*HoleBlock)} }

// Next returns the next block. The caller must Discard it to move on. After the last block, the error is io.EOF.
func (b Blocks) Next() (block []byte, isHole bool, err error) {
	block, err = b.Peek(HoleBlock)
	if len(block) > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return block, bytes.Equal(block, zeroBlock[:len(block)]), err
}

// DataSize returns the number of bytes in an image that are not in holes.
func DataSize(image io.Reader) (size int64, err error) {
	for blocks := NewBlocks(image); ; {
		block, isHole, err := blocks.Next()
		if errors.Is(err, io.EOF) {
			return size, nil
		}
		if err != nil {
			return 0, err
		}
		if !isHole {
			size += int64(len(block))
		}
		_, _ = blocks.Discard(len(block)) // it is in the buffer
	}
}
