package http1

// Error says why a message cannot be forwarded. Its text quotes nothing from
// the message, so it is safe to log and to send back.
type Error struct {
	// Status is the answer for a client that sent such a message.
	Status int
	Text   string
}

func (e *Error) Error() string { return e.Text }

// ErrHeadTooLarge reports a head past MaxHead.
var ErrHeadTooLarge = &Error{431, "the head is larger than 64 KiB"}

var (
	errTooManyFields  = &Error{431, "the head has more than 1000 fields"}
	errTooManyOptions = &Error{431, "Connection lists more than 100 options"}
	errNotHTTP        = &Error{400, "this is not HTTP; is it TLS sent to a plain port?"}
	errBareLF         = &Error{400, "a line ends in LF without CR"}
	errFieldName      = &Error{400, "a field line is folded or its name is not a token"}
	errFieldValue     = &Error{400, "a field value has a control character"}
	errSyntax         = &Error{400, "the start line or a field is malformed"}
	errHost           = &Error{400, "Host is missing, repeated or malformed"}
	errTarget         = &Error{400, "the request target is malformed"}
	errLength         = &Error{400, "Content-Length is repeated or is not a number"}
	errTwoFramings    = &Error{400, "Content-Length and Transfer-Encoding are both present"}
	errCoding         = &Error{400, "Transfer-Encoding must be a single \"chunked\", in HTTP/1.1"}
	errChunk          = &Error{400, "a chunk is malformed"}
	errConnect        = &Error{501, "CONNECT is not supported"}
	errVersion        = &Error{505, "the HTTP version is not 1.0 or 1.1"}
)
