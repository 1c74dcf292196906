package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

const (
	// stdinPath stands for standard input, as it does for kOps.
	stdinPath = "-"
	// maxFolderEntries bounds the search of a folder, which may hold a loop of links.
	maxFolderEntries = 2000
)

var manifestExtensions = []string{".yaml", ".yml", ".json"}

// ReadManifest returns the documents of one manifest, from files, folders and perhaps standard input.
// Together they may be as large as one file.
func ReadManifest(stdin io.Reader, paths ...string) ([]yamlfile.Document, error) {
	files, err := ManifestFiles(paths...)
	if err != nil {
		return nil, err
	}
	var documents []yamlfile.Document
	size, values := 0, 0
	for _, file := range files {
		var data []byte
		if file == stdinPath && stdin != nil {
			file = "standard input"
			data, err = yamlfile.ReadAll(file, stdin)
		} else {
			data, err = yamlfile.ReadFile(file)
		}
		if err != nil {
			return nil, err
		}
		size += len(data)
		if size > yamlfile.MaxBytes {
			return nil, fmt.Errorf("%s: with the files before it, larger than the limit of %d MiB", file, yamlfile.MaxBytes>>20)
		}
		more, err := yamlfile.Documents(file, data)
		if err != nil {
			return nil, err
		}
		for _, document := range more {
			values += document.Values
		}
		if values > yamlfile.MaxValues {
			return nil, fmt.Errorf("%s: with the files before it, past the limit of %d keys and values", file, yamlfile.MaxValues)
		}
		documents = append(documents, more...)
	}
	return documents, nil
}

// ManifestFiles returns the paths, with each folder replaced by the manifest's files in it.
func ManifestFiles(paths ...string) ([]string, error) {
	var files []string
	for _, path := range paths {
		if path == stdinPath && slices.Contains(files, stdinPath) {
			return nil, errors.New("standard input (-) can be read only once")
		}
		if path == stdinPath || !isFolder(path) {
			files = append(files, path)
			continue
		}
		inside, err := filesUnder(path)
		if err != nil {
			return nil, err
		}
		files = append(files, inside...)
	}
	return files, nil
}

// filesUnder goes into subfolders too: to miss an instance group would be to describe another cluster.
func filesUnder(root string) ([]string, error) {
	var files []string
	seen := 0
	for folders := []string{root}; len(folders) > 0; folders = folders[1:] {
		entries, err := os.ReadDir(folders[0])
		if err != nil {
			return nil, err
		}
		seen += len(entries)
		if seen > maxFolderEntries {
			return nil, fmt.Errorf("%s: holds more than the limit of %d files and folders", root, maxFolderEntries)
		}
		for _, entry := range entries {
			name := strings.ToLower(entry.Name())
			switch path := filepath.Join(folders[0], entry.Name()); {
			case strings.HasPrefix(name, "."), name == config.DefaultPath, name == config.SchemaName:
			case isFolder(path):
				folders = append(folders, path)
			case slices.Contains(manifestExtensions, filepath.Ext(name)):
				files = append(files, path)
			}
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s: the folder holds no .yaml, .yml or .json file", root)
	}
	return files, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func loadManifest(entry config.Cluster) (c *kops.Cluster, err error) {
	documents := entry.Documents
	if documents == nil {
		documents, err = ReadManifest(nil, entry.Manifest)
		if err != nil {
			return nil, err
		}
	}
	c, err = kops.FromDocuments(entry.Manifest, documents)
	if err != nil {
		return nil, err
	}
	if entry.Name != "" && entry.Name != c.Name {
		return nil, fmt.Errorf("%s describes the cluster %s, not %s: correct the name", entry.Manifest, c.Name, entry.Name)
	}
	if entry.SSHPublicKey == "" {
		return c, nil
	}
	key, err := yamlfile.ReadFile(entry.SSHPublicKey)
	if err != nil {
		return nil, err
	}
	if err := c.AddPublicKey(key); err != nil {
		return nil, fmt.Errorf("%s: %w", entry.SSHPublicKey, err)
	}
	return c, nil
}
