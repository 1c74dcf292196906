package localcloud

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNoTool means that scripts/tools.sh has not installed a program.
var ErrNoTool = errors.New("not installed; `make test` or scripts/tools.sh installs it")

// Root returns the folder of the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.Join(errors.New("not inside a checkout of fleetward"), err)
}

// Tool returns the path of an installed program.
func Tool(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path, err := exec.LookPath(filepath.Join(root, ".tools", "bin", name))
	if err != nil {
		return "", fmt.Errorf("%s is %w", name, ErrNoTool)
	}
	return path, nil
}
