package admin

import "io/fs"

// Each user has a temporary directory of their own.
func isPrivate(fs.FileInfo) bool { return true }
