package provider

// Counter is an io.Writer that reports the progress of an upload or a download. Use it with io.TeeReader.
type Counter struct {
	Total  int64
	Report func(done, total int64)

	done int64
}

func (c *Counter) Write(data []byte) (int, error) {
	c.done += int64(len(data))
	c.Report(c.done, c.Total)
	return len(data), nil
}
