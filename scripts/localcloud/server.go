package localcloud

import (
	"context"
	"os"
	"path/filepath"
)

// Server is a function that serves HTTP itself.
type Server struct {
	URL     string
	process *process
	log     string
}

// Serve starts a program that listens on PORT, with no AWS settings and these variables.
func (c *Cloud) Serve(ctx context.Context, program string, variables ...string) (*Server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://127.0.0.1:" + port, log: filepath.Join(c.Dir, filepath.Base(program)+"-"+port+".log")}
	s.process, err = startProcess(ctx, s.log, append(variables, "PORT="+port, "LOCAL_ONLY=true"), []string{port}, program)
	return s, err
}

// Close stops the server.
func (s *Server) Close() { s.process.stop() }

// Log returns what the server has printed.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.log)
	return string(text)
}
