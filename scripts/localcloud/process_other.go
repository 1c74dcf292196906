//go:build !linux

package localcloud

import "syscall"

// ownGroup lets a child be stopped with its children.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
