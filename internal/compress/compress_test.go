package compress

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lb/config"
	"lb/internal/http1"
)

var defaults = config.Defaults[config.Compress]()

func TestAccepted(t *testing.T) {
	cfg := config.Compress{Encodings: []config.Encoding{config.Gzip, config.Deflate}}
	for header, want := range map[string]config.Encoding{
		"": "", "identity": "", "br, zstd": "", "gzipx": "", "gzip;q=0": "", "*;q=0": "",
		"deflate, GZIP": "gzip", "gzip ; q=0.001": "gzip", "*": "gzip", "*;q=0, gzip": "gzip",
		"gzip;q=0.000, deflate": "deflate", "*, gzip;q=0": "deflate",
	} {
		var request http1.Fields
		request.Add("Accept-Encoding", []byte(header))
		if got := AcceptedBy(&request).first(cfg.Encodings); got != want {
			t.Errorf("%q: got %q, want %q", header, got, want)
		}
	}
}

func parse(t *testing.T, head string) *http1.Response {
	response := new(http1.Response)
	if err := http1.NewParser().ParseResponse(response, []byte("HTTP/1.1 "+strings.ReplaceAll(head, "|", "\r\n")+"\r\n\r\n"), false); err != nil {
		t.Fatal(err)
	}
	return response
}

func TestWhichResponsesAreCompressed(t *testing.T) {
	for head, want := range map[string]bool{
		"200 OK|Content-Type: Text/HTML; charset=utf-8":                     true,
		"404 No|Content-Type: application/problem+json":                     true,
		"200 OK|Content-Type: text/css|Content-Length: 1024":                true,
		"200 OK|Content-Type: text/css|Content-Length: 1023":                false,
		"200 OK|Content-Type: image/png":                                    false,
		"200 OK|Content-Type: text/event-stream":                            false,
		"200 OK|Content-Type: application/grpc+json":                        false,
		"200 OK|Content-Type: text/css|Content-Encoding: br":                false,
		"200 OK|Content-Type: text/css|Cache-Control: public, No-Transform": false,
		"206 Part|Content-Type: text/css":                                   false,
		"304 Same|Content-Type: text/css":                                   false,
		"200 OK":                                                            false,
	} {
		response := parse(t, head)
		if _, got := Begin(&defaults, Accepted{gzip: true}, response); got != want || response.Has("Vary") != want {
			t.Errorf("%s: compressed %v, Vary %q", head, got, response.Get("Vary"))
		}
	}
}

func TestTheHeadDescribesWhatIsSent(t *testing.T) {
	const head = `200 OK|Content-Type: text/css|ETag: "a"|Accept-Ranges: bytes|Vary: Origin`
	for accepted, want := range map[Accepted]string{
		{}:           head + "|Vary: Accept-Encoding",
		{gzip: true}: `200 OK|Content-Type: text/css|Vary: Origin|Vary: Accept-Encoding|Content-Encoding: gzip|ETag: W/"a"`,
	} {
		response := parse(t, head)
		Begin(&defaults, accepted, response)
		if got := strings.ReplaceAll(string(response.AppendHead(nil, response.Body, http1.Persist)), "\r\n", "|"); got != "HTTP/1.1 "+want+"||" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// The standard library's decoders stand for the client.
func TestEachPieceCanBeDecodedAtOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stream := Stream{encoding: rapid.SampledFrom(config.Gzip.Values()).Draw(t, "encoding"), level: rapid.IntRange(1, 9).Draw(t, "level")}
		var wire bytes.Buffer
		var sent []byte
		for left := rapid.IntRange(0, 4).Draw(t, "pieces"); left >= 0; left-- {
			piece := bytes.Repeat(rapid.SliceOf(rapid.Byte()).Draw(t, "text"), rapid.IntRange(0, 5000).Draw(t, "times"))
			stream.Append(&wire, piece, left == 0)
			sent = append(sent, piece...)

			var decoder io.Reader
			var err error
			if decoder, err = gzip.NewReader(bytes.NewReader(wire.Bytes())); stream.encoding == config.Deflate {
				decoder, err = zlib.NewReader(bytes.NewReader(wire.Bytes()))
			}
			if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(decoder); !bytes.Equal(got, sent) || (err == nil) != (left == 0) {
				t.Fatalf("with %d pieces left: %d of %d bytes, %v", left, len(got), len(sent), err)
			}
		}
	})
}
