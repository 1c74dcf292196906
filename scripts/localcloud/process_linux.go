package localcloud

import "syscall"

// ownGroup lets a child be stopped with its children, and stops it if this program is killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
