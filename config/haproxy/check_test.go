package haproxy

import (
	"io"
	"net"
	"reflect"
	"testing"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/lbtest"
)

func checkOf(t *testing.T, inDefaults, own string) *config.Check {
	t.Helper()
	text := "defaults\n timeout check 1m\n" + inDefaults + "\nlisten a\n bind :80\n" + own + "\n server s 10.0.0.1:80 check\n"
	return &mustParse(t, text).Config.Pools["a"].Check
}

// The answers have the form of those of PostgreSQL 15, MariaDB 10.11, MySQL 9.6 and OpenLDAP 2.5.
func TestProtocolChecksJudgeAnswers(t *testing.T) {
	const greeting = "\x07\x00\x00\x00\x0a9.6.0\x00"
	prober := healthcheck.New()
	defer prober.Close()
	for _, c := range []struct {
		option  string
		answers []string // one before each message of the check
		passes  bool
	}{
		{"pgsql-check user u", []string{"", "R\x00\x00\x00\x17\x00\x00\x00\x0aSCRAM-SHA-256\x00\x00"}, true},
		{"pgsql-check user u", []string{"", "E\x00\x00\x00\x9aSFATAL\x00"}, false},
		{"mysql-check", []string{greeting}, true},
		{"mysql-check", []string{"\x17\x00\x00\x00\xff\x10\x04Too many connections"}, false},
		{"mysql-check user u", []string{greeting, "\x07\x00\x00\x02\x00\x00\x00\x02\x00\x00\x00"}, true},
		{"mysql-check user u post-80", []string{greeting, "\x2c\x00\x00\x02\xfecaching_sha2_password\x00"}, true},
		{"mysql-check user u", []string{greeting, "\x45\x00\x00\x02\xff\x15\x04#28000Access denied"}, false},
		{"smtpchk EHLO a.test", []string{"220 mail\r\n", "250-mail\r\n250 HELP\r\n"}, true},
		{"smtpchk", []string{"220 mail\r\n", "421 closing\r\n"}, false},
		{"ldap-check", []string{"", "\x30\x0c\x02\x01\x01\x61\x07\x0a\x01\x00\x04\x00\x04\x00"}, true},
		{"ldap-check", []string{"", "\x30\x0c\x02\x01\x01\x61\x07\x0a\x01\x30\x04\x00\x04\x00"}, false},
	} {
		address := lbtest.FreeAddr(t)
		listener := lbtest.Listen(t, address)
		go func() {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			for i, answer := range c.answers {
				if i > 0 {
					_, _ = conn.Read(make([]byte, 1024))
				}
				_, _ = io.WriteString(conn, answer)
			}
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		}()
		results := make(chan healthcheck.Result, 1)
		check := checkOf(t, "", "option "+c.option)
		check.AssumeUp = false // or the first probe may be put off
		target := prober.Watch(healthcheck.Spec{Address: address, Check: check, Notify: func(e healthcheck.Event) {
			if e.Result.Cause != healthcheck.NotProbed && len(results) == 0 {
				results <- e.Result
			}
		}})
		if got := <-results; got.OK() != c.passes {
			t.Errorf("%s on %q: %s", c.option, c.answers, got.Detail)
		}
		target.Stop()
	}
}

func TestChecksThatAreAlike(t *testing.T) {
	for _, c := range [][3]string{ // the defaults, the proxy's own lines, and what they amount to
		{"option redis-check", "no option redis-check", ""},
		{"option tcp-check\n tcp-check send a", "no option tcp-check", ""},
		{"", "option smtpchk HELO", "option smtpchk"},
		{"", "option smtpchk a.test b", "option smtpchk HELO localhost"},
		{"option tcp-check\n tcp-check connect port 81 ssl", "tcp-check send a", "option tcp-check\n tcp-check send a"},
		{"option httpchk\n http-check connect port 81 ssl", "option httpchk /a", "option httpchk /a"},
	} {
		if got, want := checkOf(t, c[0], c[1]), checkOf(t, "", c[2]); !reflect.DeepEqual(got, want) {
			t.Errorf("%q then %q:\n%+v\nwant\n%+v", c[0], c[1], got, want)
		}
	}
}
