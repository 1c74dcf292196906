// Command record has real kOps build the named clusters in the local cloud, and keeps what it made as test data.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/fleetward/fleetward/scripts/localcloud"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/scripts/realkops"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatalf("usage: record CLUSTER..., out of %v", realkops.Clusters())
	}
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, clusters []string) error {
	cloud, err := localcloud.Start(ctx)
	if err != nil {
		return err
	}
	defer cloud.Close()
	k, err := realkops.Start(ctx, cloud)
	if err != nil {
		return err
	}
	defer k.Close()

	for _, which := range clusters {
		if err := cloud.Reset(ctx); err != nil {
			return err
		}
		if err := record(ctx, k, which); err != nil {
			return fmt.Errorf("%s: %w", which, err)
		}
		log.Printf("Recorded %s, as kOps %s builds it.", which, k.Version)
	}
	return nil
}

func record(ctx context.Context, k *realkops.Kops, which string) error {
	built, err := k.Build(ctx, which)
	if err != nil {
		return err
	}
	manifest, err := k.Manifest(ctx, built.Cluster)
	if err != nil {
		return err
	}
	account, err := encode(built.Account)
	if err != nil {
		return err
	}
	files := map[string]string{"account.json": account, "kops-get.yaml": manifest}
	for key, text := range built.State {
		files["state/"+key] = text
	}

	dir, err := fixture.RecordingDir(which)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// encode gives each resource a line, and leaves out the many fields that are not set.
func encode(account fixture.Account) (string, error) {
	data, err := json.Marshal(account)
	if err != nil {
		return "", err
	}
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return "", err
	}
	dropUnset(fields)

	var text bytes.Buffer
	separator := "{\n"
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		fmt.Fprintf(&text, "%s%q: %s", separator, name, lines(fields[name]))
		separator = ",\n"
	}
	return text.String() + "\n}\n", nil
}

// lines writes a list with one item on each line. The value came from JSON, so it goes back.
func lines(value any) []byte {
	items, isList := value.([]any)
	if !isList {
		data, _ := json.Marshal(value)
		return data
	}
	encoded := make([][]byte, len(items))
	for i, item := range items {
		encoded[i], _ = json.Marshal(item)
	}
	return fmt.Appendf(nil, "[\n  %s\n]", bytes.Join(encoded, []byte(",\n  ")))
}

func dropUnset(value any) {
	switch value := value.(type) {
	case map[string]any:
		// A tag's value may be empty. An empty enumeration is one that is not set.
		maps.DeleteFunc(value, func(name string, field any) bool { return field == nil || field == "" && name != "Value" })
		for _, field := range value {
			dropUnset(field)
		}
	case []any:
		for _, item := range value {
			dropUnset(item)
		}
	}
}
