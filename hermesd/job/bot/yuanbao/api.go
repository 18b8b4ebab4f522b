package yuanbao

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"time"

	"hermesd/hermesd/job/bot/chat"
	"hermesd/privsep/lib/randomid"
)

// Yuanbao numbers the kinds of client that it knows. This is Hermes Agent's, whose bots move here.
const clientKind, clientVersion = "17", "1.0.0"

// A login is what the app's secret is exchanged for.
type login struct {
	Bot           string `json:"bot_id"`
	Token, Source string
}

// mask keeps the token out of what a server has said.
func (l *login) mask(said string) string { return strings.ReplaceAll(said, l.Token, "(the token)") }

func (b *bot) api() chat.API {
	return chat.API{HTTP: b.HTTP, Base: "https://bot.yuanbao.tencent.com", Header: http.Header{
		"X-Instance-Id":     {clientKind},
		"X-Appversion":      {clientVersion},
		"X-Bot-Version":     {clientVersion},
		"X-Operationsystem": {runtime.GOOS},
	}}
}

type signedRequest struct {
	App       string `json:"app_key"`
	Nonce     string `json:"nonce"`
	Time      string `json:"timestamp"`
	Signature string `json:"signature"`
}

func sign(app, secret string) signedRequest {
	beijing := time.FixedZone("", 8*60*60)
	r := signedRequest{App: app, Nonce: randomid.Hex(32), Time: time.Now().In(beijing).Format(time.RFC3339)}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(r.Nonce + r.Time + app + secret))
	r.Signature = hex.EncodeToString(mac.Sum(nil))
	return r
}

// logIn gets a new token.
func (b *bot) logIn(ctx context.Context) (*login, error) {
	var out struct {
		Code int32
		Msg  string
		Data login
	}
	signed := sign(b.Get("YUANBAO_APP_ID"), b.Get("YUANBAO_APP_SECRET"))
	if _, err := b.api().Call(ctx, "/api/v5/robotLogic/sign-token", signed, &out); err != nil {
		return nil, err
	}
	if e := failure(out.Code, out.Msg); e != nil && e.Lasting {
		return nil, chat.Fatal("YUANBAO_APP_ID or YUANBAO_APP_SECRET is refused, or the clock is wrong: %v", e)
	} else if e != nil {
		return nil, e
	}
	if out.Data.Token == "" || out.Data.Bot == "" {
		return nil, errors.New("there is no token in Yuanbao's answer")
	}
	b.login.Store(&out.Data)
	return &out.Data, nil
}

// Open sends the token only to the API, which says where a resource is kept.
func (b *bot) Open(ctx context.Context, address string, _ int64) (io.ReadCloser, error) {
	if u, err := url.Parse(address); err == nil && u.Path == "/api/resource/download" {
		if address, err = b.locate(ctx, u.Query().Get("resourceId")); err != nil {
			return nil, err
		}
	}
	return chat.API{HTTP: b.HTTP}.Download(ctx, address)
}

// locate returns a resource's address. It logs in if the last token has expired.
func (b *bot) locate(ctx context.Context, resource string) (string, error) {
	if last := b.login.Load(); last != nil {
		address, err := b.locateAs(ctx, last, resource)
		if e, ok := errors.AsType[*chat.Error](err); !ok || e.Status != http.StatusUnauthorized {
			return address, err
		}
	}
	fresh, err := b.logIn(ctx)
	if err != nil {
		return "", err
	}
	return b.locateAs(ctx, fresh, resource)
}

func (b *bot) locateAs(ctx context.Context, l *login, resource string) (string, error) {
	type location struct{ URL, RealURL string }
	var out struct {
		location
		Code int32
		Msg  string
		Data location
	}
	api := b.api()
	api.Header.Set("X-Id", l.Bot)
	api.Header.Set("X-Token", l.Token)
	api.Header.Set("X-Source", cmp.Or(l.Source, "web"))
	_, err := api.Call(ctx, "/api/resource/v1/download?resourceId="+url.QueryEscape(resource), nil, &out)
	if e, ok := errors.AsType[*chat.Error](err); ok {
		e.Text = l.mask(e.Text)
	}
	address := cmp.Or(out.Data.URL, out.Data.RealURL, out.URL, out.RealURL)
	if err == nil && address == "" {
		err = fmt.Errorf("the file has no address: %s (%d)", l.mask(out.Msg), out.Code)
	}
	return address, err
}
