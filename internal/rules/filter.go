package rules

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"net/netip"
	"strings"
	"sync"
	"time"
	"unsafe"

	"lb/internal/expr"
	"lb/internal/limit"
	"lb/internal/urlpath"
)

// filter turns a value into another, or into nil.
type filter func(e *Env, value []byte) []byte

// filtered passes a value through f, unless it is missing.
func filtered(get getter, f filter) getter {
	return func(e *Env) []byte {
		if value := get(e); value != nil {
			return f(e, value)
		}
		return nil
	}
}

func escaped(escaper *urlpath.Escaper) filter {
	return func(e *Env, v []byte) []byte { return e.push(escaper.Append(e.scratch, v)) }
}

var plainFilters = map[string]filter{
	"lower":      func(e *Env, v []byte) []byte { return shiftCase(e.push(append(e.scratch, v...)), 'A', 'a') },
	"upper":      func(e *Env, v []byte) []byte { return shiftCase(e.push(append(e.scratch, v...)), 'a', 'A') },
	"length":     func(e *Env, v []byte) []byte { return e.number(int64(len(v))) },
	"items":      func(e *Env, v []byte) []byte { return e.number(int64(bytes.Count(v, []byte(",")) + 1)) },
	"base64":     func(e *Env, v []byte) []byte { return e.push(base64.StdEncoding.AppendEncode(e.scratch, v)) },
	"hex":        func(e *Env, v []byte) []byte { return shiftCase(e.push(hex.AppendEncode(e.scratch, v)), 'a', 'A') },
	"murmur2":    func(e *Env, v []byte) []byte { return e.number(int64(murmur2(v))) },
	"url_encode": escaped(urlpath.Component),
	"url_decode": decode,
	"seconds":    numeric((*Env).thousandths),
}

func numeric(write func(*Env, int64) []byte) filter {
	return func(e *Env, v []byte) []byte {
		if n, ok := integer(v); ok {
			return write(e, n)
		}
		return nil
	}
}

// filters compiles a chain of filters into one, which also takes a missing value.
func (c *compiler) filters(calls []expr.Call) filter {
	chain := make([]filter, len(calls))
	for i, call := range calls {
		chain[i] = c.filter(call)
	}
	return func(e *Env, v []byte) []byte {
		for i, f := range chain {
			if v != nil || calls[i].Name == "default" {
				v = f(e, v)
			}
		}
		return v
	}
}

func (c *compiler) filter(call expr.Call) filter {
	if f, ok := plainFilters[call.Name]; ok {
		return f
	}
	first, last := []byte(call.Args[0]), []byte(call.Args[len(call.Args)-1])
	switch call.Name {
	case "default":
		return func(_ *Env, v []byte) []byte {
			if len(v) == 0 {
				return first
			}
			return v
		}
	case "prefix":
		return around(first, nil)
	case "suffix":
		return around(nil, first)
	case "replace_prefix":
		return func(e *Env, v []byte) []byte {
			if rest, ok := bytes.CutPrefix(v, first); ok {
				return e.push(append(append(e.scratch, last...), rest...))
			}
			return v
		}
	case "replace":
		return func(e *Env, v []byte) []byte {
			at := call.Regex.FindSubmatchIndex(v)
			if at == nil {
				return v
			}
			return e.push(append(call.Regex.Expand(append(e.scratch, v[:at[0]]...), last, v, at), v[at[1]:]...))
		}
	case "replace_all":
		return func(_ *Env, v []byte) []byte { return tail(call.Regex.ReplaceAll(v, last), 0) }
	case "field", "word":
		return part(call.Numbers[0], call.Args[1], call.Name == "word")
	case "item":
		return item(call.Numbers[0])
	case "mask":
		return func(e *Env, v []byte) []byte {
			return e.address(masked(parseAddress(v), call.Numbers[0], call.Numbers[1]))
		}
	case "add":
		return numeric(func(e *Env, n int64) []byte { return e.number(n + int64(call.Numbers[0])) })
	case "date":
		return date(call.Args[0], time.Local)
	case "utc_date":
		return date(call.Args[0], time.UTC)
	case "counter":
		counter := c.counter(call.Args[0])
		return func(e *Env, v []byte) []byte { return e.number(int64(counter.Read(limit.KeyOf(v), e.now))) }
	}
	panic("rules: no way to apply " + call.Name)
}

func around(before, after []byte) filter {
	return func(e *Env, v []byte) []byte {
		if len(v) == 0 {
			return v
		}
		return e.push(append(append(append(e.scratch, before...), v...), after...))
	}
}

// part picks the nth piece between separators, counting from the end if n is negative.
func part(n int, separators string, skipEmpty bool) filter {
	return func(_ *Env, v []byte) []byte {
		for left, more := max(n, -n), true; more; {
			piece := v
			at := bytes.IndexAny(v, separators)
			if more = at >= 0; more && n < 0 {
				at = bytes.LastIndexAny(v, separators)
				piece, v = v[at+1:], v[:at]
			} else if more {
				piece, v = v[:at], v[at+1:]
			}
			if len(piece) > 0 || !skipEmpty {
				if left--; left == 0 {
					return piece
				}
			}
		}
		return nil
	}
}

func item(n int) filter {
	pick := part(n, ",", false)
	return func(e *Env, v []byte) []byte {
		if piece := pick(e, v); piece != nil {
			return tail(bytes.TrimSpace(piece), 0)
		}
		return nil
	}
}

// date remembers its last result, since a busy log asks for the same moment many times.
func date(layout string, zone *time.Location) filter {
	var last struct {
		sync.Mutex
		moment, text []byte
	}
	precise := time.UnixMilli(0).Format(layout) != time.UnixMilli(999).Format(layout)
	return func(e *Env, moment []byte) []byte {
		whole, fraction, _ := bytes.Cut(moment, []byte("."))
		if !precise {
			moment = whole
		}
		last.Lock()
		defer last.Unlock()
		if last.text == nil || !bytes.Equal(moment, last.moment) {
			seconds, ok := integer(whole)
			if !ok {
				return nil
			}
			milliseconds, _ := integer(fraction)
			last.moment = append(last.moment[:0], moment...)
			last.text = time.Unix(seconds, milliseconds*1e6).In(zone).AppendFormat(last.text[:0], layout)
		}
		return e.push(append(e.scratch, last.text...))
	}
}

// parseAddress returns the zero address for what is none.
func parseAddress(text []byte) netip.Addr {
	// Without its zone, the address keeps no part of the text, so that need not be copied.
	bare, _, _ := strings.Cut(unsafe.String(unsafe.SliceData(text), len(text)), "%")
	ip, _ := netip.ParseAddr(bare)
	return ip.Unmap()
}

func masked(ip netip.Addr, bits4, bits6 int) netip.Addr {
	if ip = ip.Unmap(); ip.Is4() {
		bits6 = bits4
	}
	prefix, _ := ip.Prefix(bits6)
	return prefix.Addr()
}
