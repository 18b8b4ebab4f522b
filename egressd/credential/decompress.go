package credential

import (
	"bufio"
	"io"
	"net/http"
)

// Compressed reports whether a message's header names a content coding.
func Compressed(header http.Header) bool {
	codings, err := codingsOf(&http.Response{Header: header})
	return codings != nil || err != nil
}

// Decompress returns the body of a message with that header, with its codings undone as it is read.
func Decompress(header http.Header, body io.Reader) (io.Reader, error) {
	codings, err := codingsOf(&http.Response{Header: header})
	for _, name := range codings {
		compressed := bufio.NewReader(body)
		body = &lazyReader{open: func() (io.Reader, error) { return decoders[name](compressed) }}
	}
	return body, err
}
