package healthcheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"lb/config"
)

// answer is what a target sent back.
type answer struct {
	Status int
	Header func(name string) []string
	Body   []byte

	page *html.Node // the body, once a selector has needed it parsed
}

// judge tests an HTTP answer.
func (a *answer) judge(want *config.Expectations) Result {
	r := Result{Cause: Passed, Status: a.Status, Detail: statusDetail(a.Status)}
	if !want.ExpectStatus.Has(a.Status) {
		r.Cause, r.Detail = BadStatus, withExcerpt(r.Detail+", expected "+want.ExpectStatus.String(), a.Body)
	} else if problem := a.unmet(bodyTests(want)); problem != "" {
		r.Cause, r.Detail = Mismatch, r.Detail+", but "+problem
	}
	return r
}

func statusDetail(status int) string {
	if status == 200 {
		return "HTTP 200" // the common case shares one string
	}
	return "HTTP " + strconv.Itoa(status)
}

func bodyTests(want *config.Expectations) []config.Expect {
	if want.ExpectBody == "" {
		return want.Expect
	}
	return append([]config.Expect{{Contains: want.ExpectBody}}, want.Expect...)
}

func needsBody(want *config.Expectations) bool {
	return want.ExpectBody != "" || slices.ContainsFunc(want.Expect, func(e config.Expect) bool { return e.Header == "" })
}

// unmet describes the first test that does not hold, or returns "".
func (a *answer) unmet(tests []config.Expect) string {
	for i := range tests {
		e := &tests[i]
		subject, values := a.part(e)
		holds := slices.ContainsFunc(values, func(value string) bool { return accepts(e, value) })
		switch {
		case holds != e.Not:
		case len(values) == 0:
			return subject + " is missing"
		case e.Not:
			return subject + " should not " + wish(e)
		case e.Header != "": // its value may be a secret
			return subject + " should " + wish(e)
		default:
			return subject + " should " + wish(e) + "; got " + Excerpt([]byte(values[0]))
		}
	}
	return ""
}

// part names what a test looks at, and returns each of its values.
func (a *answer) part(e *config.Expect) (subject string, values []string) {
	switch {
	case e.Header != "":
		if a.Header != nil {
			values = a.Header(e.Header)
		}
		return "header " + e.Header, values
	case e.JSON != "":
		return "JSON field " + e.JSON, jsonField(a.Body, e.JSON)
	case e.Selector != "":
		return "element " + e.Selector, a.elements(e.Selector)
	}
	return "the answer", []string{string(a.Body)}
}

func accepts(e *config.Expect, value string) bool {
	return (e.Equals == "" || strings.TrimSpace(value) == strings.TrimSpace(string(e.Equals))) &&
		strings.Contains(value, e.Contains) && strings.Contains(value, string(e.ContainsHex)) &&
		(e.Matches == nil || e.Matches.MatchString(value))
}

func wish(e *config.Expect) string {
	switch {
	case e.Equals != "":
		return fmt.Sprintf("be %q", e.Equals)
	case e.Contains != "":
		return fmt.Sprintf("contain %q", e.Contains)
	case e.ContainsHex != "":
		return fmt.Sprintf("contain the bytes %x", string(e.ContainsHex))
	case e.Matches != nil:
		return fmt.Sprintf("match /%s/", e.Matches)
	}
	return "be there"
}

// jsonField returns the value at a dotted path: a string's text, or else the JSON itself.
func jsonField(document json.RawMessage, path string) []string {
	for key := range strings.SplitSeq(strings.TrimPrefix(path, "$."), ".") {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if json.Unmarshal(document, &object) == nil && object[key] != nil {
			document = object[key]
		} else if i, err := strconv.Atoi(key); err == nil && json.Unmarshal(document, &array) == nil && i >= 0 && i < len(array) {
			document = array[i]
		} else {
			return nil
		}
	}
	text := string(document)
	_ = json.Unmarshal(document, &text) // only a string replaces it
	return []string{text}
}

// elements returns the text of each element that the selector matches.
func (a *answer) elements(selector string) (texts []string) {
	if a.page == nil {
		a.page, _ = html.Parse(bytes.NewReader(a.Body))
	}
	matcher, err := cascadia.ParseGroup(selector)
	if err != nil || a.page == nil {
		return nil
	}
	for _, element := range cascadia.QueryAll(a.page, matcher) {
		var text strings.Builder
		for node := range element.Descendants() {
			if node.Type == html.TextNode {
				text.WriteString(node.Data)
			}
		}
		texts = append(texts, strings.Join(strings.Fields(text.String()), " "))
	}
	return texts
}

// Excerpt quotes the start of a target's text, with nothing in it that a terminal would obey.
func Excerpt(text []byte) string {
	const limit = 80
	if text = bytes.TrimSpace(text); len(text) > limit {
		return strconv.Quote(strings.ToValidUTF8(string(text[:limit]), "") + "...")
	}
	return strconv.Quote(string(text))
}

func withExcerpt(detail string, text []byte) string {
	if len(bytes.TrimSpace(text)) == 0 {
		return detail
	}
	return detail + ": " + Excerpt(text)
}
