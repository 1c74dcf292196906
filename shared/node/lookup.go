package node

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fleetward/fleetward/shared/safely"
)

// Answer is a piece of evidence, or why there is none.
type Answer[T any] struct {
	Value T
	Err   error
}

// Lookup holds an answer for each key that was asked about.
type Lookup[K comparable, T any] map[K]Answer[T]

// LookUp reads the answer for each distinct key, a few at a time.
func LookUp[K comparable, T any](keys []K, read func(K) (T, error)) Lookup[K, T] {
	found := Lookup[K, T]{}
	keys = slices.DeleteFunc(slices.Clone(keys), func(key K) bool {
		_, repeated := found[key]
		found[key] = Answer[T]{}
		return repeated
	})
	answers := make([]Answer[T], len(keys))
	var reads errgroup.Group
	reads.SetLimit(4)
	for i, key := range keys {
		reads.Go(func() error {
			answers[i].Value, answers[i].Err = safely.Get(func() (T, error) { return read(key) })
			return nil
		})
	}
	_ = reads.Wait()
	for i, key := range keys {
		found[key] = answers[i]
	}
	return found
}
