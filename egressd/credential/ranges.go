package credential

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"strconv"
	"strings"

	"hermesd/privsep/lib/lazy"
)

// A byteRange is what a client asked for. With a negative first, it is that many bytes at the end.
type byteRange struct{ first, last int64 }

var oneRange = lazy.Regexp(`^(?i:bytes)=\s*(\d{0,18})-(\d{0,18})$`)

// widenRange asks the server for margin more bytes on each side of the client's range.
// Otherwise a client could fetch a secret in pieces too short to recognise. A request for
// several ranges becomes one for the whole, as any server may treat it.
func widenRange(r *http.Request, margin int64) *byteRange {
	r.Header.Del("Request-Range") // an old name for it
	text := strings.Join(r.Header.Values("Range"), ",")
	if !strings.Contains(strings.ToLower(text), "bytes") || r.Method == http.MethodHead {
		return nil // some APIs count pages with this header
	}
	r.Header.Del("Range")
	m := oneRange().FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	first, _ := strconv.ParseInt(m[1], 10, 64)
	last, _ := strconv.ParseInt(m[2], 10, 64)
	switch {
	case m[1] == "" && last > 0:
		r.Header.Set("Range", fmt.Sprintf("bytes=-%d", last+margin))
		return &byteRange{-last, math.MaxInt64}
	case m[1] != "" && m[2] == "":
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-", max(0, first-margin)))
		return &byteRange{first, math.MaxInt64}
	case m[1] != "" && first <= last:
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", max(0, first-margin), last+margin))
		return &byteRange{first, last}
	}
	return nil
}

// Send sends a request that has been through [Inject]. A part of a compressed body cannot be
// searched, so if that is the answer, it asks again for the whole. [Scrub] then cuts the range from that.
func Send(r *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	part, err := send(r)
	x, _ := r.Context().Value(exchangeKey{}).(*exchange)
	if err != nil || x == nil || x.asked == nil || r.Method != http.MethodGet || r.ContentLength != 0 {
		return part, err
	}
	if part.StatusCode == http.StatusOK && part.Header.Get("Content-Range") != "" { // as rclone's S3 server answers
		part.StatusCode = http.StatusPartialContent
		part.Status = ""
	}
	if codings, _ := codingsOf(part); codings == nil || part.StatusCode != http.StatusPartialContent {
		return part, nil
	}
	part.Body.Close()
	again := r.Clone(r.Context())
	again.Header.Del("Range")
	again.Header.Del("If-Range")
	resp, err := send(again)
	if err != nil {
		return nil, err
	}
	_, total, _ := strings.Cut(part.Header.Get("Content-Range"), "/")
	length, _ := strconv.ParseInt(total, 10, 64)
	same := func(name string) bool { return resp.Header.Get(name) == part.Header.Get(name) }
	unchanged := same("Etag") && same("Last-Modified") && (resp.ContentLength < 0 || resp.ContentLength == length)
	if resp.StatusCode == http.StatusOK && unchanged { // or the client gets the whole, as from any server
		x.whole = length
	}
	return resp, nil
}

// cutRange makes a whole body the range that it was fetched in place of, if it was.
func (x *exchange) cutRange(resp *http.Response) error {
	if x.whole <= 0 {
		return nil
	}
	resp.StatusCode = http.StatusPartialContent
	resp.Status = ""
	resp.Header.Set("Content-Range", fmt.Sprintf("bytes 0-%d/%d", x.whole-1, x.whole))
	return x.asked.narrow(resp)
}

// narrow cuts a scrubbed partial response down to what the client asked for.
func (asked *byteRange) narrow(resp *http.Response) error {
	if asked == nil {
		return nil
	}
	var from, to int64
	var total string
	_, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%s", &from, &to, &total)
	if err != nil || from < 0 || to < from {
		return errors.New("the server's Content-Range cannot be read")
	}
	first, last := max(asked.first, from), min(asked.last, to)
	if asked.first < 0 {
		first = max(to+1+asked.first, from)
	}
	if first > last { // only the margin exists
		resp.StatusCode = http.StatusRequestedRangeNotSatisfiable
		resp.Status = ""
		resp.Header.Set("Content-Range", "bytes */"+total)
		first, last = from, from-1
	} else {
		resp.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", first, last, total))
	}
	if first != from || last != to {
		maps.DeleteFunc(resp.Header, isChecksum)
	}
	setLength(resp, last-first+1)
	if _, err := io.CopyN(io.Discard, resp.Body, first-from); err != nil {
		return err
	}
	resp.Body = readCloser{io.LimitReader(resp.Body, resp.ContentLength), resp.Body}
	return nil
}

// isChecksum reports whether a header is one that clients check the bytes of a response against.
func isChecksum(name string, _ []string) bool {
	return name == "Content-Md5" || name == "Content-Digest" || strings.HasPrefix(name, "X-Amz-Checksum-")
}
