package source

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetward/fleetward/shared/yamlfile"
)

const parallelReads = 16

// snapshot holds some files of a store, sorted by URL.
type snapshot []loadedFile

type loadedFile struct {
	url      string
	modified time.Time
	data     []byte
}

// fetch returns those of the wanted files that exist. They are all in one store.
func (l *Loader) fetch(ctx context.Context, wanted ...string) (snapshot, error) {
	store, err := l.store(wanted[0])
	if err != nil {
		return nil, err
	}
	listed, err := store.List(ctx, wanted)
	if err != nil {
		return nil, err
	}
	// Editors and file managers leave hidden files in folders; kOps makes none.
	listed = slices.DeleteFunc(listed, func(f File) bool { return strings.HasPrefix(path.Base(f.URL), ".") })
	slices.SortFunc(listed, func(a, b File) int { return strings.Compare(a.URL, b.URL) })

	files := make(snapshot, len(listed))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, file := range listed {
		reads.Go(func() error {
			data, err := l.readFile(ctx, store, file)
			files[i] = loadedFile{url: file.URL, modified: file.Modified, data: data}
			return err
		})
	}
	return files, reads.Wait()
}

func (l *Loader) readFile(ctx context.Context, store Store, file File) ([]byte, error) {
	kept, _ := l.read.Load(file.URL)
	if kept, ok := kept.(content); ok && file.Version != "" && kept.version == file.Version {
		return kept.data, nil
	}
	data, err := store.Read(ctx, file.URL)
	if err == nil {
		l.read.Store(file.URL, content{version: file.Version, data: data})
	}
	return data, err
}

func (s snapshot) file(url string) (loadedFile, bool) {
	if i := slices.IndexFunc(s, func(f loadedFile) bool { return f.url == url }); i >= 0 {
		return s[i], true
	}
	return loadedFile{}, false
}

func (s snapshot) inside(folder string) snapshot {
	return slices.DeleteFunc(slices.Clone(s), func(f loadedFile) bool { return !strings.HasPrefix(f.url, folder) })
}

func (f loadedFile) document() (yamlfile.Document, error) { return yamlfile.Single(f.url, f.data) }
