package store

import "sync"

const cacheBytes = 16 << 20

// cache keeps the last version that was read of each file, as far as cacheBytes goes.
type cache struct {
	mu    sync.Mutex
	files map[string]Content // by URL
	bytes int
}

// get returns the data of that version, under the listing's time: S3 keeps an ETag when the same content is written again.
func (c *cache) get(listed File) (Content, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept, found := c.files[listed.URL]
	return Content{File: listed, Data: kept.Data}, found && kept.Version == listed.Version
}

func (c *cache) put(read Content) {
	if read.Version == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files == nil {
		c.files = map[string]Content{}
	}
	c.drop(read.URL)
	c.bytes += weight(read)
	// At random: sweeps read the files in a circle, so the least recently used is the next to be wanted.
	for url := range c.files {
		if c.bytes <= cacheBytes {
			break
		}
		c.drop(url)
	}
	c.files[read.URL] = read
}

func (c *cache) drop(url string) {
	if kept, found := c.files[url]; found {
		c.bytes -= weight(kept)
		delete(c.files, url)
	}
}

func weight(file Content) int {
	const entry = 200
	return entry + len(file.URL) + cap(file.Data)
}
