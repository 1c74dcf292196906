package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
)

// TestTheTutorial types each of the page's commands, and looks for each output that it quotes.
func TestTheTutorial(t *testing.T) {
	Tool(t, "aws")
	clone, blocks := t.TempDir(), fenced.FindAllStringSubmatch(readText(t, "../docs/tutorial.md"), -1)
	wantText(t, blocks[0][2], "make local\n")
	wantText(t, readText(t, "../Makefile"), "demo -stay bin/tutorial\n")
	local, wantCleanedUp := demo(t, "-stay", filepath.Join(clone, "bin", "tutorial"))
	first := startTerminal(t, local)
	first.readUntil(t, quoted("Findings appear here"))

	shell := exec.Command("bash", "--noprofile", "--norc")
	shell.Dir, shell.Env = clone, ownAccount(t)
	keys := Must(shell.StdinPipe())(t)
	second := startTerminal(t, shell)
	t.Cleanup(func() { _ = keys.Close() })

	var printed, findings string
	for _, block := range blocks[1:] {
		switch language, text := block[1], block[2]; {
		case language == "sh":
			printed = second.run(t, keys, text)
		case strings.HasPrefix(text, "┌"):
			if !quoted(text).MatchString(findings) { // Those of two functions come in either order.
				findings += first.readUntil(t, quoted(text))
			}
		case !quoted(text).MatchString(printed):
			t.Errorf("the page quotes\n%s\nand the commands print\n%s", text, printed)
		}
	}
	history := second.run(t, keys, "fleetward history --since 1h\n")
	for _, row := range []string{ // The page leaves these out, since they come in either order.
		`demo\.example\.com +instance +critical +opened +\S*user/you +instance i-`,
		`demo\.example\.com +quarantine +high +quarantined +- +instance i-`,
	} {
		if !regexp.MustCompile(row).MatchString(history) {
			t.Errorf("the history lacks %s:\n%s", row, history)
		}
	}
	second.run(t, keys, "fleetward plan\n")
	wantText(t, readText(t, filepath.Join(clone, "bin", "tutorial", "report.html")), "user/you", "tcp 22 from 0.0.0.0/0", "was quarantined")

	Check(t, local.Process.Signal(os.Interrupt))
	first.readUntil(t, quoted("Stopped the local cloud."))
	Check(t, local.Wait())
	wantCleanedUp()
}

// ownAccount returns the environment of a reader who works with a real account. No call may reach that.
func ownAccount(t *testing.T) []string {
	account := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		t.Error("a command called the reader's own account")
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(account.Close)
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_PROFILE=production", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=own", "AWS_SECRET_ACCESS_KEY=own", "AWS_ENDPOINT_URL=" + account.URL, "AWS_ENDPOINT_URL_EC2=" + account.URL,
	}
}

// quoted matches output as a page quotes it: "…" stands for anything, and a run of spaces may have any width.
func quoted(text string) *regexp.Regexp {
	pattern := strings.Join(strings.Fields(regexp.QuoteMeta(text)), `\s+`)
	return regexp.MustCompile("(?s)" + strings.NewReplacer(`\s+…\s+`, `\s.*`, "…", ".*").Replace(pattern))
}

// terminal is what a running program prints.
type terminal struct{ lines chan string }

func startTerminal(t *testing.T, cmd *exec.Cmd) terminal {
	out, in, err := os.Pipe()
	Check(t, err)
	cmd.Stdout, cmd.Stderr = in, in
	Check(t, cmd.Start())
	Check(t, in.Close())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
	})
	lines := make(chan string, 10_000) // So that the program never waits for the test.
	go func() {
		defer close(lines)
		defer out.Close()
		for scanner := bufio.NewScanner(out); scanner.Scan(); {
			lines <- scanner.Text() + "\n"
		}
	}()
	return terminal{lines}
}

func (term terminal) readUntil(t *testing.T, want *regexp.Regexp) (printed string) {
	t.Helper()
	for hung := time.After(15 * time.Minute); !want.MatchString(printed); {
		select {
		case line, isRunning := <-term.lines:
			if !isRunning {
				t.Fatalf("it ended without printing %s:\n%s", want, printed)
			}
			printed += line
		case <-hung:
			t.Fatalf("it does not print %s:\n%s", want, printed)
		}
	}
	t.Log(printed)
	return printed
}

// run types commands into a shell. Each must succeed, unless its comment gives another exit code.
func (term terminal) run(t *testing.T, keys io.Writer, commands string) string {
	t.Helper()
	Must(fmt.Fprintf(keys, "trap 'echo \"# exits with $?\"' ERR\n{\n%s} </dev/null\necho '# done'\n", commands))(t)
	printed := term.readUntil(t, quoted("# done"))
	exitCodes := regexp.MustCompile(`# exits with \d+`)
	if got, want := exitCodes.FindAllString(printed, -1), exitCodes.FindAllString(commands, -1); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s\nended with %v:\n%s", commands, got, printed)
	}
	return printed
}
