package record

// IsExport reports whether the entry stands for a running or killed `drover images export`. Its Parent is the layer that is exported,
// which therefore stays. Its volume is a flat copy of that layer, if the provider needs one. Its hold names a lock that nothing else uses.
func (c *CachedImage) IsExport() bool { return c.Parent != nil && c.Steps == "" }
