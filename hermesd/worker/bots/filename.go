package bots

import (
	"cmp"
	"path"
	"regexp"
	"strings"
	"unicode"

	"hermesd/privsep/lib/lazy"
	"hermesd/privsep/lib/picture"
	"hermesd/privsep/proto/tobot"
)

// extensions is a table of our own, since the host's /etc/mime.types is out of a worker's reach.
var extensions = map[string]string{
	"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp",
	"image/heic": ".heic", "image/bmp": ".bmp", "image/tiff": ".tiff", "image/svg+xml": ".svg",
	"audio/ogg": ".ogg", "audio/opus": ".opus", "audio/mpeg": ".mp3", "audio/mp4": ".m4a", "audio/x-m4a": ".m4a",
	"audio/aac": ".aac", "audio/amr": ".amr", "audio/silk": ".silk", "audio/flac": ".flac",
	"audio/wav": ".wav", "audio/x-wav": ".wav", "audio/webm": ".webm",
	"video/mp4": ".mp4", "video/webm": ".webm", "video/quicktime": ".mov", "video/3gpp": ".3gp",
	"text/plain": ".txt", "text/markdown": ".md", "text/csv": ".csv", "text/html": ".html", "text/vcard": ".vcf",
	"application/pdf": ".pdf", "application/json": ".json", "application/zip": ".zip", "application/gzip": ".gz",
}

// signatures tell the types of files that platforms send with neither a name nor a type.
var signatures = []struct {
	start     func() *regexp.Regexp
	mediaType string
}{
	{lazy.Regexp(`^%PDF-`), "application/pdf"},
	{lazy.Regexp(`^OggS`), "audio/ogg"},
	{lazy.Regexp(`^#!AMR`), "audio/amr"},
	{lazy.Regexp(`^\x02?#!SILK`), "audio/silk"},
	{lazy.Regexp(`(?s)^RIFF.{1,4}WAVE`), "audio/wav"},
	{lazy.Regexp(`(?s)^.{4}ftyp(isom|mp4)`), "video/mp4"},
}

// A fileStart is an io.Writer that keeps as much of a file as tells its type.
type fileStart []byte

func (s *fileStart) Write(p []byte) (int, error) {
	const telling = 16
	*s = append(*s, p[:min(len(p), telling-len(*s))]...)
	return len(p), nil
}

func (s fileStart) mediaType() string {
	for _, signature := range signatures {
		if signature.start().Match(s) {
			return signature.mediaType
		}
	}
	return picture.Type(s)
}

// typedName names a file as its message or else its download does. A name with no extension gets
// that of its type. A named file keeps its name if only a server, which may guess, gives a type.
func typedName(a tobot.Attachment, fetched tobot.Fetched, start fileStart) string {
	name := attachmentName(cmp.Or(a.Name, fetched.Name))
	if path.Ext(name) != "" {
		return name
	}
	if a.Name != "" || fetched.Name != "" {
		fetched.Type = ""
	}
	for _, mediaType := range []string{picture.Type(start), a.Type, start.mediaType(), fetched.Type} {
		mediaType, _, _ = strings.Cut(strings.ToLower(mediaType), ";")
		extension := extensions[strings.TrimSpace(mediaType)]
		if extension == "" {
			continue
		}
		if kind, _, _ := strings.Cut(mediaType, "/"); name == unnamed && kind != "application" {
			name = kind
		}
		return name + extension
	}
	return name
}

const unnamed = "file"

// attachmentName keeps of a sender's name for a file only what is plain in a path and a prompt.
func attachmentName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, path.Base("/"+name))
	letters := []rune(strings.Trim(name, "._"))
	return cmp.Or(string(letters[max(len(letters)-50, 0):]), unnamed)
}
