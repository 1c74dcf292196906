package localcloud

import (
	"os/exec"
	"testing"
)

func TestNothingAnswersOnAFreePortWhileProgramsStart(t *testing.T) {
	started := make(chan error)
	go func() {
		defer close(started)
		for range 300 {
			if err := exec.Command("true").Run(); err != nil {
				started <- err
			}
		}
	}()
	for {
		select {
		case err := <-started:
			if err != nil {
				t.Error(err)
			}
			return
		default:
		}
		port, err := freePort()
		if err != nil {
			t.Fatal(err)
		}
		if listensOn(port) {
			t.Fatalf("something answers on port %s", port)
		}
	}
}
