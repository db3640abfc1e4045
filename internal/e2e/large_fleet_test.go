package e2e

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"

	"lb/internal/lbtest"
)

// BenchmarkFiveThousandBackends times whole commands while lb probes every backend.
func BenchmarkFiveThousandBackends(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("needs all of 127.0.0.0/8 on loopback")
	}
	const count = 5000
	port := lbtest.Port(lbtest.FreeAddr(b))
	var file strings.Builder
	file.WriteString("[[listener]]\naddress = '{{listen}}'\npool = 'web'\n[pool.web]\nbackends = [\n")
	for i := range count {
		address := fmt.Sprintf("127.1.%d.%d:%s", i/250, 1+i%250, port)
		listener, err := net.Listen("tcp", address)
		if err != nil {
			b.Fatal(err)
		}
		defer listener.Close()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				conn.Close()
			}
		}()
		fmt.Fprintf(&file, "%q,\n", address)
	}
	lb := lbtest.Start(b, file.String()+"]")
	lb.Await("every backend to be up", func() bool { return lb.Status().Pools[0].Eligible == count })

	for name, run := range map[string]func(){
		"reload":  func() { lb.MustCLI("reload") },
		"status":  func() { lb.MustCLI("status") },
		"why":     func() { lb.MustCLI("why", "127.1.0.1:"+port) },
		"metrics": func() { lbtest.Get(b, lb.AdminURL("/metrics")) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}
