package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

// folder is a state store on the local disk. Its URLs are paths.
type folder struct{}

func (folder) List(_ context.Context, wanted []string) ([]File, error) {
	var paths []string
	for _, path := range wanted {
		if isNodeConfig(path) {
			paths = append(paths, localNodeConfigs(path)...)
			continue
		}
		if !strings.HasSuffix(path, "/") {
			paths = append(paths, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			paths = append(paths, path+entry.Name())
		}
	}
	var files []File
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case !info.IsDir():
			files = append(files, File{URL: path, Modified: info.ModTime(), Size: info.Size()})
		}
	}
	return files, nil
}

func (folder) Read(_ context.Context, listed File) (Content, error) {
	file, err := os.Open(listed.URL)
	if err != nil {
		return Content{}, err
	}
	defer file.Close()
	data, err := yamlfile.ReadAll(listed.URL, file)
	if err != nil {
		return Content{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return Content{}, err
	}
	return Content{File: File{URL: listed.URL, Modified: info.ModTime(), Size: info.Size()}, Data: data}, nil
}

func (folder) Folders(_ context.Context, path string) (names []string, err error) {
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if info, err := os.Stat(path + entry.Name()); err == nil && info.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
