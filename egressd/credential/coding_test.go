package credential

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"hermesd/privsep/lib/tokenpack"
	"hermesd/privsep/proto/tosecretd"
)

type compressor interface {
	io.WriteCloser
	Flush() error
}

var compressors = map[string]func(io.Writer) compressor{
	"gzip":    func(w io.Writer) compressor { return gzip.NewWriter(w) },
	"deflate": func(w io.Writer) compressor { return zlib.NewWriter(w) },
	"br":      func(w io.Writer) compressor { return brotli.NewWriterLevel(w, 1) },
	"zstd": func(w io.Writer) compressor {
		z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) // which fails only for its options
		return z
	},
}

// compress flushes between the parts.
func compress(coding string, parts ...string) []byte {
	var out bytes.Buffer
	z := compressors[coding](&out)
	for i, part := range parts {
		if i > 0 {
			_ = z.Flush()
		}
		_, _ = io.WriteString(z, part)
	}
	_ = z.Close()
	return out.Bytes()
}

func noise(size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return "\x00" + string(b)
}

// encoded returns the header and the body that Scrub makes of a response.
func encoded(t *testing.T, path, coding string, length int, body io.Reader) (http.Header, io.Reader) {
	t.Helper()
	resp := &http.Response{
		Request:       httptest.NewRequest("GET", path, nil),
		Header:        http.Header{"Content-Encoding": {coding}},
		ContentLength: int64(length),
		Body:          io.NopCloser(body),
	}
	check(t, Scrub(resp, tokenpack.Pack{}, bound(tosecretd.Slots{})))
	return resp.Header, resp.Body
}

func TestCompressedFileIsIntact(t *testing.T) {
	files := map[string]string{"/a.gz": "ends with sk-", "/small": noise(99), "/large": noise(5 << 20)}
	for coding := range compressors {
		for path, text := range files {
			sent := compress(coding, text)
			if coding == "gzip" {
				sent = append(sent, make([]byte, 512)...)
			}
			for _, length := range []int{len(sent), -1} {
				header, body := encoded(t, path, coding, length, bytes.NewReader(sent))
				got, err := io.ReadAll(body)
				if err != nil || !bytes.Equal(got, sent) || header.Get("Content-Encoding") != coding {
					t.Errorf("%s, %s, %d: got %d bytes of %d, %v", coding, path, length, len(got), len(sent), err)
				}
			}
		}
	}
}

func TestCodingsGiveTheBody(t *testing.T) {
	const text = "the key is " + value
	for coding, sent := range map[string][]byte{
		"none": []byte(text), "Identity, UTF-8": []byte(text), "x-gzip": []byte(text),
		"gzip": compress("gzip", text), "deflate": compress("deflate", text),
		"br": compress("br", text), "zstd": compress("zstd", text),
		"gzip, br": compress("br", string(compress("gzip", text))),
	} {
		for _, length := range []int{len(sent), -1} {
			_, body := encoded(t, "/", coding, length, bytes.NewReader(sent))
			if got, err := io.ReadAll(body); err != nil || string(got) != "the key is "+standIn {
				t.Errorf("%s: got %q, %v", coding, got, err)
			}
		}
	}
}

func TestDeflateWithoutHeader(t *testing.T) {
	const header, checksum = 2, 4
	bare := func(text string) []byte {
		wrapped := compress("deflate", text)
		return wrapped[header : len(wrapped)-checksum]
	}
	for text, want := range map[string]string{"key " + value: "key " + standIn, "clean": string(bare("clean"))} {
		_, body := encoded(t, "/", "deflate", len(bare(text)), bytes.NewReader(bare(text)))
		if got, err := io.ReadAll(body); err != nil || string(got) != want {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

// What has been sent when a secret is found must not decode to its start.
func TestLateSecretIsCutOff(t *testing.T) {
	for coding, open := range decoders {
		if compressors[coding] == nil {
			continue
		}
		for _, before := range []int{100, 64<<10 - 12, 128<<10 - 12, 300 << 10} {
			for _, parts := range [][]string{
				{"\x00", noise(before) + value[:12], value[12:] + "end"},
				{"\x00", noise(before) + value + noise(99)},
			} {
				sent := iotest.OneByteReader(bytes.NewReader(compress(coding, parts...)))
				_, body := encoded(t, "/", coding, -1, sent)
				got, err := io.ReadAll(body)
				decoded := &lazyReader{open: func() (io.Reader, error) { return open(bytes.NewReader(got)) }}
				plain, _ := io.ReadAll(decoded)
				start := []byte(value[:4])
				if !errors.Is(err, ErrCompressedSecret) || bytes.Contains(slices.Concat(got, plain), start) {
					t.Errorf("%s, after %d: %d bytes decode to %d, %v", coding, before, len(got), len(plain), err)
				}
			}
		}
	}
}

func TestSecretBesideCompressedBody(t *testing.T) {
	var named bytes.Buffer
	z := gzip.NewWriter(&named)
	z.Name = value
	check(t, z.Close())
	for _, sent := range [][]byte{named.Bytes(), append(compress("gzip", "text"), value...)} {
		_, body := encoded(t, "/a.gz", "gzip", len(sent), bytes.NewReader(sent))
		if got, _ := io.ReadAll(body); bytes.Contains(got, []byte(value)) {
			t.Errorf("got %q", got)
		}
	}
}

// The reader fails if anything past the first message is asked for.
func TestCompressedStreamIsNotHeld(t *testing.T) {
	for coding, newWriter := range compressors {
		for _, message := range []string{"one line\n", "\x00\x01binary"} {
			var sent bytes.Buffer
			z := newWriter(&sent)
			_, _ = io.WriteString(z, message)
			check(t, z.Flush())
			want := sent.String()
			if strings.HasSuffix(message, "\n") {
				want = message
			}
			_, body := encoded(t, "/", coding, -1, io.MultiReader(&sent, iotest.ErrReader(errors.New("it would wait"))))
			got := make([]byte, len(want))
			if _, err := io.ReadFull(body, got); err != nil || string(got) != want {
				t.Errorf("%s: got %q, %v", coding, got, err)
			}
		}
	}
}
