package redact

import (
	"bytes"
	"slices"
)

// A prefixGroup has prefixes that the same kind of body follows. Each begins the credentials of one issuer.
type prefixGroup struct {
	texts []string
	body  *class
	// common marks those that also begin ordinary names, as in hf_hub_download.
	common bool
	least  int // bytes of the body
}

var (
	inDotted = only(alphanumeric + "_-.")
	inPadded = only(alphanumeric + "_-=")
	unbroken = only(alphanumeric)
)

var prefixes = []prefixGroup{
	{body: inWord, least: minBody, texts: []string{
		"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "gldt-", "glrt-", "glptt-", "gloas-", "glcbt-",
		"xoxa-", "xoxb-", "xoxc-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "AKIA", "AIza", "GOCSPX-", "sk_live_",
		"sk_test_", "rk_live_", "rk_test_", "whsec_", "tvly-", "pplx-", "dop_v1_", "doo_v1_", "syt_", "shpat_",
		"dckr_pat_", "lin_api_", "nvapi-", "AGE-SECRET-KEY-",
	}},
	{body: inWord, common: true, least: minBody, texts: []string{
		"sk-", "sk_", "hf_", "r8_", "pypi-", "exa_", "gsk_", "ntn_", "fw-", "fw_", "fc-", "fal_", "xai-", "bb_live_",
	}},
	{body: unbroken, common: true, least: minBody, texts: []string{"npm_", "ASIA"}},
	{body: inDotted, common: true, least: minBody, texts: []string{"SG.", "ya29.", "hvs.", "eyJ"}},
	{body: inPadded, least: minBody, texts: []string{"gAAAA"}},
	{body: inWord, least: minBody, texts: []string{
		"glsa_", "glc_", "glft-", "glsoat-", "glagent-", "sntrys_", "sntryu_", "shpss_", "shpca_", "shppa_", "sq0atp-",
		"sq0csp-", "PMAK-", "NRAK-", "figd_", "sbp_", "sb_secret_", "xkeysib-", "tskey-", "pscale_tkn_", "pscale_pw_",
		"dor_v1_", "lsv2_", "pcsk_", "dckr_oat_", "xwfp-",
	}},
	{body: inPadded, least: minBody, texts: []string{"ATATT", "ATCTT", "ops_eyJ"}},
	{body: inDotted, common: true, least: minBody, texts: []string{"dp.pt.", "dp.st.", "dp.sa.", "dp.ct.", "hvb."}},
	{body: unbroken, common: true, least: longBody, texts: []string{
		"key-", "secret_", "dapi", "pul-", "rubygems_", "nfp_", "phx_", "vcp_", "csk-", "AKCp",
	}},
	{body: inWord, common: true, least: longBody, texts: []string{"re_", "jina_", "fo1_"}},
}

// prefixStarts holds the first three bytes of every prefix.
var prefixStarts = func() (starts triples) {
	for _, group := range prefixes {
		for _, text := range group.texts {
			starts.add(text[0], text[1], text[2])
		}
	}
	return starts
}()

// minBody is the least that follows a prefix in a credential.
const minBody = 10

// longBody is the least that follows a prefix which begins many a long name.
const longBody = 32

func (v *view) prefixed(n int) finding {
	if n < 2 || !prefixStarts.has(v.text[0], v.text[1], v.at(2)) ||
		v.has(0, "sk-ssh-") || v.has(0, "sk-ecdsa-") {
		// The last two are kinds of public key.
		return finding{}
	}
	for _, group := range prefixes {
		for _, text := range group.texts {
			if text[0] != v.text[0] || !v.has(0, text) {
				continue
			}
			if f := v.afterPrefix(len(text), n, group); f.end > 0 {
				return f
			}
		}
	}
	return finding{}
}

// afterPrefix judges the body that begins at from, in a word that ends at n.
func (v *view) afterPrefix(from, n int, group prefixGroup) finding {
	end := v.run(from, group.body, window)
	body := v.text[from:end]
	if end < window {
		body = bytes.TrimRight(body, ".") // of the sentence
	}
	if len(body) >= group.least && (!group.common || random(body)) {
		return v.secret(0, from+len(body), group.body)
	}
	if len(body) < minBody && end > n+minBody {
		return finding{end: end, class: group.body} // dots alone, which need no second look
	}
	return finding{}
}

// random tells a generated string from a few short words in lower case.
func random(body []byte) bool {
	letters := 0
	for _, c := range body {
		letters++
		if c == '_' || c == '-' || c == '.' {
			letters = 0
		} else if c < 'a' || letters == 16 {
			return true
		}
	}
	return letters == len(body) || len(body) > 64
}

// botDigits is the least number of digits before the colon of a Telegram bot's token.
const botDigits = 8

func (v *view) botToken(n int) finding {
	id := bytes.TrimPrefix(v.text[:n], []byte("bot"))
	if v.at(n) != ':' || len(id) < botDigits || len(id) > 12 || v.run(n-len(id), digit, 12) < n {
		return finding{}
	}
	if end := v.run(n+1, inWord, 64); end-n > 30 && end-n < 50 &&
		bytes.ContainsAny(v.text[n:end], alphanumeric[10:36]) {
		return finding{from: n + 1, end: end, mask: stars}
	}
	return finding{}
}

// mayBeDiscordID reports whether a word could be the number of an account at Discord, in base64.
func mayBeDiscordID(word []byte) bool {
	return len(word) >= 23 && len(word) <= 28 && word[0] >= 'M' && word[0] <= 'O'
}

// discordToken masks an account's number, a time and a signature, with dots between them.
func (v *view) discordToken(n int) finding {
	if !mayBeDiscordID(v.text[:n]) || v.at(n) != '.' {
		return finding{}
	}
	dot := v.run(n+1, inWord, 8)
	if dot-n <= 6 || v.at(dot) != '.' {
		return finding{}
	}
	if end := v.run(dot+1, inWord, window); end-dot > 25 {
		return v.secret(0, end, inWord)
	}
	return finding{}
}

var discordHosts = []string{"discord.com", "canary.discord.com", "ptb.discord.com", "discordapp.com"}

// webhook masks the part of a URL that is all it takes to post: the first long one that is no
// number. The host begins at i.
func (v *view) webhook(i int) finding {
	end := v.run(i, inDotted, 24)
	hook := string(v.text[i:end]) == "hooks.slack.com"
	if !hook && !slices.Contains(discordHosts, string(v.text[i:end])) {
		return finding{}
	}
	for n := 0; n < 5 && v.at(end) == '/'; n++ {
		from := end + 1
		if end = v.run(from, inWord, 256); hook && end-from >= 20 && v.run(from, digit, 256) < end {
			return finding{from: from, end: end, mask: stars}
		}
		hook = hook || string(v.text[from:end]) == "webhooks"
	}
	return finding{}
}

var (
	inLabel  = only(alphanumeric[:36] + " ")
	inBase64 = only(alphanumeric + "+/=")
	keyGap   = only(" \t\r\n")
)

// keyPatience is how much else may stand between two lines of a key, such as a log's prefix.
const keyPatience = 200

func (v *view) keyHeader(n int) finding {
	if !bytes.HasSuffix(v.text[:n], []byte("-----BEGIN")) {
		return finding{}
	}
	end := v.run(n, inLabel, 40)
	if !bytes.Contains(v.text[n:end], []byte("PRIVATE KEY")) || !v.has(end, "-----") {
		return finding{}
	}
	return finding{end: end + len("-----"), key: keyPatience}
}

// privateKey masks a key line by line, so that it may be numbered, quoted or cut short, and
// a header with no key below it swallows nothing. left is odd while the key's short last line may come next.
func (v *view) privateKey(left int) finding {
	end := v.run(0, inBase64, window)
	switch {
	case end >= 32, end >= 16 && !v.command, end >= 4 && end%4 == 0 && left%2 == 1 && !v.command && v.endsLine(end):
		return finding{end: end, mask: stars, class: inBase64, key: keyPatience + 1}
	case v.has(0, "-----END"):
		return finding{end: len("-----END")}
	case v.has(0, `\n`) || v.has(0, `\r`):
		return finding{end: 2, key: left}
	case keyGap[v.at(0)]:
		return finding{end: 1, key: max(left-2, 0)}
	case v.command:
		return finding{end: 0} // the other rules take over
	case !opens[v.at(0)]:
		return finding{end: 1, key: max(left-2, 0)}
	}
	if !digit[v.at(0)] {
		left &^= 1
	}
	f := v.find(0)
	f.key = max(f.key, left-(f.end+1)/2*2, 0)
	return f
}

func (v *view) endsLine(i int) bool {
	c := v.at(i)
	return c == '\n' || c == '\r' || c == '\\' || c == 0
}
