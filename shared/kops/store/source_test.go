package store_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/kops/store"
)

// memory is a remote store, by URL.
type memory struct {
	store.Store
	files map[string]string
	reads atomic.Int32
}

func (m *memory) List(_ context.Context, wanted []string) (files []store.File, _ error) {
	for url, text := range m.files {
		if slices.Contains(wanted, url) || slices.Contains(wanted, url[:strings.LastIndex(url, "/")+1]) {
			files = append(files, store.File{URL: url, Version: "v" + text, Modified: time.Unix(1, 0)})
		}
	}
	return files, nil
}

func (m *memory) Read(_ context.Context, listed store.File) (store.Content, error) {
	m.reads.Add(1)
	return store.Content{File: listed, Data: []byte(m.files[listed.URL])}, nil
}

const (
	base      = "s3://kops-state/demo.example.com"
	edited    = base + "/config"
	completed = base + "/cluster-completed.spec"
	keyFile   = "s3://kops-state/" + fixture.KeyFile
)

func newStore(t *testing.T) (*memory, func() (*kops.Cluster, error)) {
	m := &memory{files: map[string]string{}}
	for key, text := range Must(fixture.Example())(t).State {
		m.files["s3://kops-state/"+key] = text
	}
	loader := store.NewLoader(map[string]store.Store{"s3": m})
	return m, func() (*kops.Cluster, error) {
		return loader.Load(t.Context(), config.Cluster{Name: fixture.Cluster, State: "S3://kops-state/"})
	}
}

func (m *memory) replace(url, old, text string) {
	m.files[url] = strings.Replace(m.files[url], old, text, 1)
}

func (m *memory) move(from, to string) {
	m.files[to] = m.files[from]
	delete(m.files, from)
}

func keyPair(c *kops.Cluster) string {
	name, _ := c.KeyPairName()
	return name
}

func TestTheCompletedSpecIsTheDesiredState(t *testing.T) {
	m, load := newStore(t)
	if c := Must(load())(t); keyPair(c) != fixture.KeyPair || c.Edited() != nil || c.Kops.AppliedAt.IsZero() || len(c.Groups) != 3 {
		t.Errorf("at first: %+v", c)
	}

	m.replace(edited, "spec:\n", "spec:\n  sshKeyName: new\n")
	if c := Must(load())(t); keyPair(c) != fixture.KeyPair || keyPair(c.Edited()) != "new" {
		t.Errorf("after kops edit: %+v", c)
	}

	m.files[completed] = m.files[edited]
	if c := Must(load())(t); keyPair(c) != "new" || c.Edited() != nil {
		t.Errorf("after kops update: %+v", c)
	}

	delete(m.files, completed)
	if c := Must(load())(t); keyPair(c) != "new" || !c.Kops.AppliedAt.IsZero() {
		t.Errorf("before the first apply: %+v", c)
	}
}

func TestOnlyChangedFilesAreReadAgain(t *testing.T) {
	m, load := newStore(t)
	for i, want := range []int32{7, 0, 1} {
		if i == 2 {
			m.files[edited] += "# touched\n"
		}
		Must(load())(t)
		if got := m.reads.Swap(0); got != want {
			t.Errorf("load %d read %d files, want %d", i, got, want)
		}
	}
}

func TestConfigBaseAndKeyStoreAreFollowed(t *testing.T) {
	m, load := newStore(t)
	m.replace(edited, base, "s3://elsewhere/c")
	m.files["s3://elsewhere/c/cluster-completed.spec"] = m.files[edited]
	m.files[completed] = "stale"
	m.move(keyFile, "s3://elsewhere/c/pki/ssh/public/admin/k")
	if c := Must(load())(t); keyPair(c) != fixture.KeyPair || c.Kops.AppliedAt.IsZero() {
		t.Errorf("under configBase: %+v", c)
	}

	m.replace("s3://elsewhere/c/cluster-completed.spec", "spec:\n", "spec:\n  keyStore: s3://keys/c/\n")
	m.move("s3://elsewhere/c/pki/ssh/public/admin/k", "s3://keys/c/ssh/public/admin/k")
	if c := Must(load())(t); keyPair(c) != fixture.KeyPair || !slices.Contains(c.Kops.Files, "s3://keys/c/ssh/public/admin/") {
		t.Errorf("under keyStore: %+v", c)
	}
}

func TestAFolderCopyIsReadOnItsOwn(t *testing.T) {
	dir, files := t.TempDir(), Must(fixture.Example())(t).State
	files[fixture.Cluster+"/cluster-completed.spec"] += "  keyStore: " + base + "/pki\n"
	files[fixture.Cluster+"/instancegroup/.DS_Store"] = "\x00"
	for key, text := range files {
		Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, key)), 0o700))
		Check(t, os.WriteFile(filepath.Join(dir, key), []byte(text), 0o600))
	}
	for _, state := range []string{dir, "file://" + dir + "/"} {
		c := Must(store.NewLoader(nil).Load(t.Context(), config.Cluster{Name: fixture.Cluster, State: state}))(t)
		if keyPair(c) != fixture.KeyPair {
			t.Errorf("%s: %+v", state, c)
		}
	}
}

func TestABrokenStoreIsAnError(t *testing.T) {
	for want, damage := range map[string]func(*memory){
		"there is no cluster demo.example.com in s3://kops-state": func(m *memory) { delete(m.files, edited) },
		"cluster-completed.spec: the file is empty":               func(m *memory) { m.files[completed] = "" },
		"config: metadata.name: is other.example.com":             func(m *memory) { m.replace(edited, "name: demo", "name: other") },
		"may not point at the local path":                         func(m *memory) { m.replace(edited, base, "/etc") },
		"does not read gs:// stores":                              func(m *memory) { m.replace(edited, base, "gs://bucket/c") },
		"a second public key":                                     func(m *memory) { m.files[keyFile+"2"] = fixture.StrangersKey },
		"the public key is empty":                                 func(m *memory) { m.files[keyFile] = "" },
		"has no InstanceGroup": func(m *memory) {
			maps.DeleteFunc(m.files, func(url, _ string) bool { return strings.Contains(url, "/instancegroup/") })
		},
	} {
		m, load := newStore(t)
		damage(m)
		if _, err := load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestACompletedSpecCutAnywhereIsAnError(t *testing.T) {
	m, load := newStore(t)
	whole := m.files[completed]
	for end := range strings.LastIndex(whole, "Private") {
		m.files[completed] = whole[:end]
		if _, err := load(); err == nil {
			t.Fatalf("accepted:\n%s", whole[:end])
		}
	}
}
