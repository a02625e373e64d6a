package provider

import "errors"

// ErrImageInUse says that the provider refuses to remove an image, because it knows of a disk that is built on it.
var ErrImageInUse = errors.New("a disk is still built on the image")
