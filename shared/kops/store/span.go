package store

import (
	"slices"
	"strings"
)

// Span is the one listing of a bucket that runs from the first wanted key to
// the last. It is a consistent view, and starts past the etcd backups, which can be many.
type Span struct {
	Bucket, Prefix string
	// StartAfter is empty where the prefix is enough.
	StartAfter string

	base, last string
	wanted     []string
}

// SplitURL returns the bucket and key of an object's URL.
func SplitURL(url string) (bucket, key string) {
	_, rest, _ := strings.Cut(url, "://")
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key
}

// NewSpan returns the listing for URLs in one bucket, as Store.List takes them.
func NewSpan(wanted []string) Span {
	bucket, first := SplitURL(slices.Min(wanted))
	s := Span{Bucket: bucket, Prefix: first, base: strings.TrimSuffix(slices.Min(wanted), first), wanted: wanted}
	_, s.last = SplitURL(slices.Max(wanted))
	for !strings.HasPrefix(s.last, s.Prefix) {
		s.Prefix = s.Prefix[:len(s.Prefix)-1]
	}
	if len(first) > len(s.Prefix) {
		s.StartAfter = first[:len(first)-1]
	}
	return s
}

// URL returns the URL of a listed key, and whether it is wanted.
func (s Span) URL(key string) (url string, wanted bool) {
	url = s.base + key
	folder := url[:strings.LastIndex(url, "/")+1]
	return url, url != folder && (slices.Contains(s.wanted, url) || slices.Contains(s.wanted, folder) || isWantedNodeConfig(url, s.wanted))
}

// EndsBefore reports whether a listing that has reached the key can stop.
func (s Span) EndsBefore(key string) bool { return key > s.last && !strings.HasPrefix(key, s.last) }
