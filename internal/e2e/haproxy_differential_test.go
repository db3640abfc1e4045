package e2e

import (
	"encoding/csv"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lb/internal/lbtest"
)

func TestSameAsHAProxy(t *testing.T) {
	differential(t, &peer{
		program: "haproxy", configFile: "haproxy.cfg",
		// No timeout is short enough to end on a busy machine.
		prelude: "global\n nbthread 1\n maxconn 200\n stats timeout 1m\n stats socket {{dir}}/admin level admin\n stats socket {{dir}}/user level user\n" +
			"defaults\n mode http\n timeout connect 1m\n timeout check 1m\n timeout client 1m\n timeout server 1m\n",
		start: func(s *side, program string) {
			cmd := exec.CommandContext(s.t.Context(), program, "-db", "-f", "haproxy.cfg")
			cmd.Dir = s.Dir
			lbtest.Spawn(s.t, cmd).Await("HAProxy to start", func() bool { return askSocket(s.Dir, "admin", "show info") != "" })
		},
		steps: map[string]func(*side, string) string{
			// admin COMMAND and user COMMAND talk to the socket of that level.
			"admin": func(s *side, command string) string { return askSocket(s.Dir, "admin", command) },
			"user":  func(s *side, command string) string { return askSocket(s.Dir, "user", command) },
			// stat PROXY COLUMN... gives some columns of a proxy's rows.
			"stat": func(s *side, args string) string {
				return statColumns(s.t, strings.Fields(args), func() string { return askSocket(s.Dir, "admin", "show stat") })
			},
			// csv PATH PROXY COLUMN... does so from the stats page.
			"csv": func(s *side, args string) string {
				words := strings.Fields(args)
				return statColumns(s.t, words[1:], func() string { return s.Get(words[0]).Body })
			},
			"columns": func(s *side, _ string) string {
				common, _, _ := strings.Cut(askSocket(s.Dir, "admin", "show stat"), ",-,")
				return common
			},
		},
	})
}

// askSocket returns a stats socket's answer, or nothing if it is not there.
func askSocket(dir, name, command string) string {
	conn, err := net.DialTimeout("unix", filepath.Join(dir, name), lbtest.Patience) //nolint:noctx // bounded
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(lbtest.Patience))
	fmt.Fprintln(conn, command)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

// statColumns gives the columns words[1:] of the proxy words[0], as they stand between two checks:
// during one, HAProxy puts a star before check_status and clears check_code.
func statColumns(t *testing.T, words []string, table func() string) (text string) {
	lbtest.Eventually(t, "a pause between checks", func() bool {
		text = ""
		rows, _ := csv.NewReader(strings.NewReader(table())).ReadAll()
		for _, row := range rows {
			if row[0] != words[0] {
				continue
			}
			if strings.HasPrefix(row[slices.Index(rows[0], "check_status")], "* ") {
				return false
			}
			text += row[1]
			for _, column := range words[1:] {
				text += " " + row[slices.Index(rows[0], column)]
			}
			text += "; "
		}
		return true
	})
	return text
}
