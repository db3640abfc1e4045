package logging

import (
	"bytes"
	"net"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"lb/config"
)

func TestSyslogGetsItsLevelsInItsFormat(t *testing.T) {
	for format, header := range map[config.SyslogFormat]string{
		config.SyslogRFC3164: `<132>\w{3} [ \d]\d \d\d:\d\d:\d\d lb\[\d+\]: `,
		config.SyslogRFC5424: `<132>1 \d{4}-\S+ \S+ lb \d+ - - `,
		config.SyslogRaw:     ``,
	} {
		server, err := net.ListenPacket("udp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		log := New(&out, config.LogInfo)
		log.SetSyslog([]config.Syslog{
			{Address: "unix:" + filepath.Join(t.TempDir(), "absent"), Facility: "user"},
			{Address: server.LocalAddr().String(), Facility: "local0", Level: config.LogWarn, Format: format},
		})
		log.Logger.Info().Msg("routine")
		log.Logger.Warn().Msg("trouble")
		log.Close()

		got := make([]byte, datagramLimit)
		_ = server.SetReadDeadline(time.Now().Add(time.Minute))
		n, _, err := server.ReadFrom(got)
		_ = server.Close()
		if !regexp.MustCompile(`^` + header + `\{"level":"warn".*"trouble"\}\n$`).Match(got[:n]) {
			t.Errorf("%s: got %q, %v", format, got[:n], err)
		}
		if log.Dropped() != 2 {
			t.Errorf("%s: %d lines count as dropped, want the 2 for the absent server", format, log.Dropped())
		}
		if lines := bytes.Count(out.Bytes(), []byte("\n")); lines != 2 {
			t.Errorf("%s: the main log has %d lines, want 2", format, lines)
		}
	}
}
