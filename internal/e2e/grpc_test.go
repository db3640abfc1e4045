package e2e

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"lb/internal/lbtest"
	lbstatus "lb/internal/status"
)

type grpcBackend struct {
	testpb.UnimplementedTestServiceServer
	address   string
	fails     atomic.Uint32 // a codes.Code
	cancelled chan struct{}
}

func serveGRPC(t *testing.T, cancelled chan struct{}) *grpcBackend {
	b := &grpcBackend{address: lbtest.FreeAddr(t), cancelled: cancelled}
	ln, err := net.Listen("tcp", b.address)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	testpb.RegisterTestServiceServer(server, b)
	go server.Serve(ln)
	t.Cleanup(server.Stop)
	return b
}

func (b *grpcBackend) UnaryCall(ctx context.Context, _ *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	_ = grpc.SetTrailer(ctx, metadata.Pairs("echo", strings.Join(metadata.ValueFromIncomingContext(ctx, "echo"), "")))
	return &testpb.SimpleResponse{ServerId: b.address}, status.Error(codes.Code(b.fails.Load()), "on purpose")
}

func (*grpcBackend) StreamingOutputCall(r *testpb.StreamingOutputCallRequest, stream testpb.TestService_StreamingOutputCallServer) error {
	for range 3 {
		if err := stream.Send(&testpb.StreamingOutputCallResponse{Payload: r.Payload}); err != nil {
			return err
		}
	}
	return status.Error(codes.OutOfRange, "no more")
}

func (*grpcBackend) StreamingInputCall(stream testpb.TestService_StreamingInputCallServer) error {
	total := 0
	for {
		r, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&testpb.StreamingInputCallResponse{AggregatedPayloadSize: int32(total)})
		} else if err != nil {
			return err
		}
		total += len(r.Payload.Body)
	}
}

func (b *grpcBackend) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	for {
		r, err := stream.Recv()
		if status.Code(err) == codes.Canceled {
			close(b.cancelled)
		}
		if err != nil {
			return err
		}
		_ = stream.Send(&testpb.StreamingOutputCallResponse{Payload: r.Payload})
	}
}

func TestGRPC(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		cancelled := make(chan struct{})
		a, b := serveGRPC(t, cancelled), serveGRPC(t, cancelled)
		frontBackend(lb, a.address+`", "`+b.address, "", "protocol = \"http2\"\nbalance = \"round-robin\"\nbreaker = { outliers = false, cooldown = \"1h\" }")
		conn, err := grpc.NewClient("passthrough:///"+lb.Addr("listen"), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		client, payload := testpb.NewTestServiceClient(conn), &testpb.Payload{Body: make([]byte, 200_000)}
		ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(t.Context(), "echo", "hi"), 2*lbtest.Patience)
		defer cancel()

		served := map[string]int{}
		for range 10 {
			var trailer metadata.MD
			reply, err := client.UnaryCall(ctx, &testpb.SimpleRequest{}, grpc.Trailer(&trailer))
			if err != nil || strings.Join(trailer.Get("echo"), "") != "hi" {
				t.Fatalf("unary: %v, trailer %v", err, trailer)
			}
			served[reply.ServerId]++
		}
		if served[a.address] != 5 {
			t.Errorf("the calls of one connection went to %v", served)
		}

		down, _ := client.StreamingOutputCall(ctx, &testpb.StreamingOutputCallRequest{Payload: payload})
		for _, want := range []codes.Code{codes.OK, codes.OK, codes.OK, codes.OutOfRange} {
			if _, err := down.Recv(); status.Code(err) != want {
				t.Fatalf("server stream: %v, want %v", err, want)
			}
		}

		up, _ := client.StreamingInputCall(ctx)
		for range 3 {
			_ = up.Send(&testpb.StreamingInputCallRequest{Payload: payload})
		}
		if reply, err := up.CloseAndRecv(); reply.GetAggregatedPayloadSize() != 600_000 {
			t.Errorf("client stream: %v, %v", reply, err)
		}

		call, hangUp := context.WithCancel(ctx)
		both, _ := client.FullDuplexCall(call)
		for range 3 {
			_ = both.Send(&testpb.StreamingOutputCallRequest{Payload: payload})
			if reply, err := both.Recv(); len(reply.GetPayload().GetBody()) != 200_000 {
				t.Fatalf("duplex: %v", err)
			}
		}
		hangUp()
		select {
		case <-cancelled:
		case <-ctx.Done():
			t.Fatal("the backend never saw the cancellation")
		}

		// Only a status that is the server's fault counts against it.
		failures := func(code codes.Code) (n int) {
			a.fails.Store(uint32(code))
			for range 30 {
				if _, err := client.UnaryCall(ctx, &testpb.SimpleRequest{}); status.Code(err) == code {
					n++
				}
			}
			return n
		}
		if notFound, internal := failures(codes.NotFound), failures(codes.Internal); notFound != 15 || internal > 5 {
			t.Errorf("%d calls got NotFound, want 15; %d got Internal, want at most 5", notFound, internal)
		}
		lb.AwaitState(lbstatus.Ejected, a.address)
	})
}
