package modelapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"hermesd/egressd/credential"
	"hermesd/egressd/held"
	"hermesd/egressd/modelapi/jsonscan"
	"hermesd/privsep/lib/display"
)

const (
	// A request is held until it has been judged, since its model may be named last.
	maxHeld = 32 << 20
	// bytesPerToken is what estimates go by.
	bytesPerToken = 4
	// attachmentSize is the most that a picture or a file counts for, in bytes of text.
	attachmentSize = 1500 * bytesPerToken
	// usualMaxOutput stands in for the limit of a request that sets none.
	usualMaxOutput = 32_000
	maxName        = 200
)

// A Request is a call to a model.
type Request struct {
	Endpoint
	Prompt    int64 // an estimate, in tokens
	MaxOutput int64 // the most tokens that it asks for

	body     []byte // with any coding undone; nil if it was not read whole
	stream   bool
	asked    bool // by the client, for usage
	hasExtra bool // it has stream_options
}

// ReadRequest returns nil for a request that is no call. It leaves req with all of its body.
// It may wait for room to hold that in.
func ReadRequest(e Endpoint, req *http.Request) (*Request, error) {
	r := &Request{Endpoint: e}
	if e.Kind == Opaque {
		return r, nil
	}
	if e.Kind == Possible && !credential.Compressed(req.Header) {
		start, _, err := held.Peek(req, 0)
		if err != nil || !bytes.ContainsAny(start[:min(len(start), 1)], "{ \t\r\n\xef") {
			return nil, err
		}
	}
	body, whole, err := plainBody(req)
	if err != nil {
		return nil, err
	}
	f := r.parse(req.Header, body)
	if named := f.models != nil || !whole; e.Kind == Possible && (!named || !f.prompted) {
		return nil, nil
	}
	if whole {
		r.body = body
	} else {
		r.What = "a request that is damaged or has more than " + strconv.Itoa(maxHeld>>20) + " MB"
	}
	return r, nil
}

// plainBody holds the start of a request's body, and returns it with any coding undone.
func plainBody(req *http.Request) (body []byte, whole bool, err error) {
	sent, whole, err := held.Peek(req, maxHeld)
	if err != nil || !credential.Compressed(req.Header) {
		return sent, whole, err
	}
	plain, err := credential.Decompress(req.Header, bytes.NewReader(sent))
	if err != nil {
		return sent, whole, nil //nolint:nilerr // the server judges a coding that is not known here
	}
	sound := &soundPart{Reader: plain}
	unpacked := &http.Request{Body: io.NopCloser(sound)}
	body, complete, err := held.Peek(unpacked.WithContext(req.Context()), maxHeld)
	return body, whole && complete && !sound.damaged, err
}

// A soundPart is what can be decompressed of a body. A lenient server may act on that much.
type soundPart struct {
	io.Reader
	damaged bool
}

func (s *soundPart) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.damaged = true
		return n, io.EOF
	}
	return n, err
}

// parse fills in the request from its body.
func (r *Request) parse(header http.Header, body []byte) requestFields {
	f := requestFields{Request: r}
	kind, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if kind == "multipart/form-data" && !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		f.readForm(multipart.NewReader(bytes.NewReader(body), params["boundary"]))
	} else {
		(&jsonscan.Scanner{Handler: &f}).Scan(body)
	}
	if names := slices.Compact(f.models); len(names) == 1 { // servers differ on which of two counts
		r.Model = cmp.Or(r.Model, names[0])
	}
	r.Model = clipName(r.Model)
	r.Prompt = max(1, tokensIn(f.text))
	r.MaxOutput = cmp.Or(r.MaxOutput, usualMaxOutput) * max(1, f.choices)
	r.Kind = Call
	if f.background && !r.stream {
		r.Kind = Opaque
		r.What = backgroundJob
	}
	return f
}

func tokensIn(text int64) int64 { return (text + bytesPerToken - 1) / bytesPerToken }

func clipName(name string) string { return display.Cut(name, maxName) }

// requestFields is what is found in a request's body. Some servers take its keys in any case.
type requestFields struct {
	*Request
	models     []string
	prompted   bool
	background bool
	choices    int64
	text       int64
}

func (f *requestFields) readForm(form *multipart.Reader) {
	for part, err := form.NextPart(); err == nil; part, err = form.NextPart() {
		start, _ := io.ReadAll(io.LimitReader(part, attachmentSize))
		f.text += int64(len(start))
		if part.FormName() == "model" {
			f.addModel(string(start))
		}
	}
}

func (f *requestFields) addModel(name string) {
	if len(f.models) < 2 && !slices.Contains(f.models, name) {
		f.models = append(f.models, name)
	}
}

func (f *requestFields) Wants(path []byte) bool {
	if bytes.Count(path, []byte(".")) > 2 {
		return false
	}
	switch strings.ToLower(string(path)) {
	case ".messages", ".input", ".prompt", ".contents", ".message", ".texts", ".documents", ".document",
		".previous_response_id", ".conversation":
		f.prompted = true
	case ".model", ".stream", ".stream_options", ".background", ".deferred", ".n", ".generationconfig.candidatecount",
		".max_tokens", ".max_completion_tokens", ".max_output_tokens", ".generationconfig.maxoutputtokens",
		".inferenceconfig.maxtokens":
		return true
	}
	return false
}

func (f *requestFields) Take(path, value []byte) {
	const maxChoices, maxTokens = 1 << 10, 1 << 24
	on := string(value) == "true"
	number, _ := strconv.ParseInt(string(value), 10, 64)
	switch strings.ToLower(string(path)) {
	case ".model":
		f.addModel(unquote(value))
	case ".stream":
		f.stream = on
	case ".stream_options":
		var options struct {
			IncludeUsage bool `json:"include_usage"`
		}
		f.hasExtra = true
		f.asked = json.Unmarshal(value, &options) != nil || options.IncludeUsage // what is not understood is left
	case ".background", ".deferred":
		f.background = f.background || string(value) != "false" && string(value) != "null"
	case ".n", ".generationconfig.candidatecount":
		f.choices = min(number, maxChoices)
	default:
		f.MaxOutput = max(f.MaxOutput, min(number, maxTokens))
	}
}

func (f *requestFields) Text(key []byte, length int) {
	switch string(key) {
	case "model", "role", "type":
	case "data", "url", "image_url", "file_data", "bytes", "images", "signature", "thoughtSignature":
		f.text += int64(min(length, attachmentSize))
	default:
		f.text += int64(length)
	}
}

func (*requestFields) End() {}

// unquote returns "" for what is no string.
func unquote(value []byte) (text string) {
	if len(value) >= 2 && value[0] == '"' && bytes.IndexByte(value, '\\') < 0 {
		return string(value[1 : len(value)-1])
	}
	_ = json.Unmarshal(value, &text)
	return text
}

// AskForUsage returns a copy of req that asks for usage, or nil unless its stream would otherwise have none.
// req is left as it was, to be sent if the server refuses the copy.
func (r *Request) AskForUsage(req *http.Request) *http.Request {
	if !r.completions || !r.stream || r.asked {
		return nil
	}
	body := r.withUsage()
	if body == nil {
		return nil
	}
	asking := req.Clone(req.Context())
	asking.Body = io.NopCloser(bytes.NewReader(body))
	asking.ContentLength = int64(len(body))
	asking.TransferEncoding = nil
	for _, name := range []string{"Content-Length", "Content-Encoding", "Content-Md5", "Content-Digest"} {
		asking.Header.Del(name)
	}
	return asking
}

func (r *Request) withUsage() []byte {
	if !r.hasExtra {
		end := bytes.LastIndexByte(r.body, '}')
		if end < 0 {
			return nil
		}
		return slices.Concat(r.body[:end], []byte(`,"stream_options":{"include_usage":true}`), r.body[end:])
	}
	var members, options map[string]json.RawMessage
	if json.Unmarshal(r.body, &members) != nil || json.Unmarshal(members["stream_options"], &options) != nil {
		return nil
	}
	if options == nil {
		options = map[string]json.RawMessage{}
	}
	options["include_usage"] = json.RawMessage("true")
	members["stream_options"], _ = json.Marshal(options) // all of it has just been parsed
	body, _ := json.Marshal(members)
	return body
}
