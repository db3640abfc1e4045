package healthcheck

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"lb/config"
)

func probeHTTP2(ctx context.Context, conn net.Conn, p *config.Probe, host string) Result {
	request, err := NewRequest(ctx, p.Method, "http://"+host+cmp.Or(p.Path, "/"), p.Headers, p.Body)
	if err != nil {
		return Failure(err)
	}
	response, err := roundTrip(conn, request)
	if err != nil {
		return Failure(err)
	}
	return JudgeResponse(response, &p.Expectations)
}

// NewRequest returns a request that is marked as lb's own.
func NewRequest(ctx context.Context, method, url string, headers map[string]string, body string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", UserAgent)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, nil
}

// JudgeResponse reads a response, closes it and tests it.
func JudgeResponse(response *http.Response, want *config.Expectations) Result {
	defer response.Body.Close()
	got := answer{Status: response.StatusCode, Header: response.Header.Values}
	if want.ExpectStatus.Has(got.Status) && needsBody(want) {
		var err error
		if got.Body, err = io.ReadAll(io.LimitReader(response.Body, MaxAnswer)); err != nil {
			return Failure(err)
		}
	}
	return got.judge(want)
}

// roundTrip speaks HTTP/2 on conn, which already has any TLS that it needs.
func roundTrip(conn net.Conn, request *http.Request) (*http.Response, error) {
	transport := &http.Transport{
		Protocols:   new(http.Protocols),
		DialContext: func(context.Context, string, string) (net.Conn, error) { return struct{ net.Conn }{conn}, nil },
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	client, err := transport.NewClientConn(request.Context(), "http", "backend:80")
	if err != nil {
		return nil, err
	}
	return client.RoundTrip(request)
}

// probeGRPC calls grpc.health.v1.Health/Check. Both messages have one field,
// number 1: the service's name in the question and its status in the answer.
func probeGRPC(ctx context.Context, conn net.Conn, p *config.Probe, host string) Result {
	const prefix = 5 // a compression flag and a length
	question := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), p.Service)
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(question))), question...)
	request, err := NewRequest(ctx, http.MethodPost, "http://"+host+"/grpc.health.v1.Health/Check", p.Headers, string(framed))
	if err != nil {
		return Failure(err)
	}
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("TE", "trailers")
	response, err := roundTrip(conn, request)
	if err != nil {
		return Failure(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswer))
	if err != nil {
		return Failure(err)
	}
	// A call that fails at once has its trailers in the head.
	trailer := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	switch code := trailer("Grpc-Status"); {
	case code == "", code == "0" && len(body) < prefix:
		return Result{Cause: Malformed, Status: response.StatusCode, Detail: statusDetail(response.StatusCode) + ", not a gRPC answer"}
	case code != "0":
		return Result{Cause: BadStatus, Detail: withExcerpt(fmt.Sprintf("gRPC status %.3s", code), []byte(trailer("Grpc-Message")))}
	}
	return servingStatus(body[prefix:])
}

func servingStatus(message []byte) Result {
	var status uint64
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return Result{Cause: Malformed, Detail: "not a gRPC health answer"}
		}
		if number == 1 && kind == protowire.VarintType {
			status, _ = protowire.ConsumeVarint(message[protowire.SizeTag(1):])
		}
		message = message[size:]
	}
	switch status {
	case 1:
		return Result{Cause: Passed, Detail: "gRPC SERVING"}
	case 2:
		return Result{Cause: BadStatus, Detail: "gRPC NOT_SERVING"}
	}
	return Result{Cause: BadStatus, Detail: fmt.Sprintf("gRPC serving status %d, which is not SERVING", status)}
}
