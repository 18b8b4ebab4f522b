// Package tobot has the messages that a bot's job takes, and the table of chat platforms.
package tobot

import (
	"os"
	"time"

	"hermesd/privsep/proto"
)

// This file is the contract between workers and job-gateway, of which one runs for each bot
// account. The profile that holds the bot's credentials is its owner. The job has one channel
// to its owner's worker, and one to each profile that it delivers to, the owner included:
//
//	owner's channel      worker to job   StartBot, WakeRoute, WakePerson
//	                     job to worker   SaveBot, BotAttempt, BotStatus, BotDropped, OpenRoute, OpenPerson
//	a profile's channel  job to worker   Deliver, PressButton
//	                     worker to job   FetchAttachment, SendReply, SendFile, ShowTyping, ShowNote, RestRoute
//
// The job parses what strangers send. A worker takes the platform and the owner from the
// channel, never from a message, and checks each message against the limits below.

// BotProgram is the job's program. Its one argument is the name of a [Platform].
const BotProgram = "/libexec/job-gateway"

// Limits on what a job sends.
const (
	MaxBotID       = 256      // bytes in any id or name
	MaxBotText     = 64 << 10 // bytes in a message's text
	MaxBotHandle   = 8 << 10  // bytes in a Handle
	MaxBotList     = 256      // roles, or aliases, of one sender
	MaxAttachments = 16       // in one message
	MaxBotState    = 2 << 20  // bytes in SaveBot
)

// StartBot is the owner's first message, and is sent once: a change takes a new job. The
// credentials are in the job's environment, under their own names.
type StartBot struct {
	proto.Returns[proto.OK]
	Owner    string
	Settings []string // NAME=value, for those of Platform.Settings that are set
	Routes   []Route  // the enabled ones, in the order of the file
	State    []byte   // from the last SaveBot, if any
	Listener *os.File `json:"-"` // from Bind, if the platform needs one

	PerPerson bool // a personal message that no route matches is for its sender's own profile
}

// BotWait is how long the job waits before its attempt.
type BotWait struct{ Wait time.Duration }

// BotBackoff charges one attempt to a debt, which is the time at which all earlier ones are
// forgotten, and is zero at first. A few attempts are free, and then the wait doubles. No
// pattern of crashes gets 900 in a day; Discord resets a token after 1000.
// An attempt costs a tenth of that on a platform with FreeLogins.
func BotBackoff(platform string, debt, now time.Time) (wait time.Duration, newDebt time.Time) {
	const free, most = 4, 12
	cost := 100 * time.Second
	if p, _ := PlatformNamed(platform); p.FreeLogins {
		cost /= 10
	}
	owed := min(max(debt.Sub(now), 0), most*cost)
	if n := int(owed / cost); n >= free {
		wait = min(time.Second<<(n-free), cost)
	}
	return wait, now.Add(owed + cost)
}

// The states of a bot.
const (
	BotConnected = "connected"
	BotRetrying  = "retrying"
	// BotFatal is a failure that trying again cannot mend, such as a revoked token. The job
	// stays, idle, until its declaration or a credential changes.
	BotFatal = "fatal"
)

// RestRoute is a note from a worker that is about to stop for being idle. The job then opens
// no new channel to it until it has a message for it.
type RestRoute struct{}

// A ChatPlace is where a message was written. Only Chat is always set.
type ChatPlace struct {
	Chat   string
	Thread string `json:",omitempty"` // a Telegram topic or Slack thread; on Discord it equals Chat
	Parent string `json:",omitempty"` // the channel of a thread that is a chat of its own
	Server string `json:",omitempty"` // a Discord guild or Slack workspace
}

// An Inbound is a message that someone sent to a bot. The bot's own are never delivered.
type Inbound struct {
	// ID is unique among the bot's messages, and the same if the message is delivered again.
	ID string
	ChatPlace
	Group bool `json:",omitempty"` // others can read the chat
	// Sender is a stable id. It is empty if the platform hides who wrote, as for an anonymous
	// administrator or a webhook; such a sender can be neither listed nor paired.
	Sender string
	// Aliases are other ids of the sender that the platform vouches for, such as a phone number.
	Aliases []string `json:",omitempty"`
	Name    string   `json:",omitempty"` // chosen by the sender: for display, never for authorisation
	Bot     bool     `json:",omitempty"`
	Roles   []string `json:",omitempty"` // ids of the sender's roles in Server
	// Addressed is set if the message mentions the bot or answers it. A direct message from a
	// person always does.
	Addressed   bool         `json:",omitempty"`
	Text        string       // without the bot's mention: "/new@bot" is "/new"
	Attachments []Attachment `json:",omitempty"`
	// Handle is what SendReply needs to answer here. It is opaque, outlives the job, and
	// works only for the profile that it was delivered to.
	Handle string
	// Can is the job's word on what may be shown there beside replies.
	Can Abilities `json:",omitzero"`
	Content
}

// An Attachment describes a file that has not been downloaded. Its sender chose all but Handle.
type Attachment struct {
	Name   string `json:",omitempty"`
	Type   string `json:",omitempty"` // a media type
	Size   int64  `json:",omitempty"` // 0 if unknown
	Quoted bool   `json:",omitempty"` // it belongs to a quoted or forwarded message
	Handle string // for FetchAttachment; as Inbound.Handle
}

// FetchAttachment has the job download a file into To, the write end of a pipe. The answer
// comes after the last byte, and an error means that what was written must be thrown away.
// It can take BotPatience. The worker counts the bytes too.
type FetchAttachment struct {
	proto.Returns[Fetched]
	Handle string
	Limit  int64
	To     *os.File `json:"-"`
}

// BotPatience is the longest that a job takes to answer FetchAttachment or SendReply.
const BotPatience = 2 * time.Minute

// SendReply sends text, which the job splits at the platform's limit. Calls for different
// chats may be in flight together; those for one chat should follow each other.
type SendReply struct {
	proto.Returns[Replied]
	// ID is unique among the profile's replies, for good, and the same on each retry.
	ID string
	// Handle is that of the message that is answered. Without one, Chat and Thread say where
	// to write: the owner may name any, and another profile those that a route gives it by chat.
	Handle       string `json:",omitempty"`
	Chat, Thread string `json:",omitempty"`
	Text         string
	Sent         int `json:",omitempty"` // from the last Replied for this ID
	// Markdown is how many bytes at the start of Text are Markdown. The rest is shown as it is.
	Markdown int `json:",omitempty"`
}

// Replied says how far a reply got. If the call itself fails, that is a passing failure.
type Replied struct {
	Sent    int           // how many of its parts the platform has taken
	Failure string        `json:",omitempty"` // empty if that is all of them
	Lasting bool          `json:",omitempty"` // trying again is of no use
	Wait    time.Duration `json:",omitempty"` // the least time before the next try
}

// A Route sends some of a bot's messages to a profile. Every field that is set must match.
type Route struct {
	Name                       string `json:",omitempty"`
	Platform                   string
	Server, Chat, Thread, User string `json:",omitempty"`
	Profile                    string
}

// RouteFor returns the route that a message takes: the most specific, and of equals the first.
// A user outweighs a thread, that a chat, and that a server. A chat also matches its threads,
// less well than their own id does. If no route matches, the message goes to the bot's owner.
func RouteFor(routes []Route, platform string, at ChatPlace, sender string) (best Route, found bool) {
	most := -1
	for _, r := range routes {
		if weight := r.weigh(at, sender); r.Platform == platform && weight > most {
			best = r
			most = weight
		}
	}
	return best, most >= 0
}

// weigh returns -1 if r does not match.
func (r Route) weigh(at ChatPlace, sender string) (sum int) {
	chat := at.Chat
	if r.Chat != "" && r.Chat == at.Chat {
		sum++
	} else {
		chat = at.Parent
	}
	for _, field := range []struct {
		want, have string
		weight     int
	}{{r.User, sender, 16}, {r.Thread, at.Thread, 8}, {r.Chat, chat, 4}, {r.Server, at.Server, 2}} {
		switch field.want {
		case "":
		case field.have:
			sum += field.weight
		default:
			return -1
		}
	}
	return sum
}

// A Platform is what control and the worker know of a chat service. All else is in its
// package below hermesd/job/bot. The strings other than Name and Hosts name variables in .env.
type Platform struct {
	Name   string // as in routes and commands
	Prefix string // of PREFIX_ALLOWED_USERS and its like
	// Account turns the bot on by being set, and no two profiles may give it one value. It is
	// one of Credentials or of Settings.
	Account     string
	Credentials []string // all are required, and are the job's Inputs
	Settings    []string // plain values, for StartBot; it includes those below
	Hosts       []string // the job's allowlist, as in egress.allow
	// BaseURL, if it is set, is a server to use instead. Unless it is among Hosts, it replaces them.
	BaseURL string
	// Socket, if it is set, is the path of a Unix socket on the host. Its directory is
	// mounted at BotSocketDir.
	Socket string
	// A platform with a ListenPort needs a listener. The host is 127.0.0.1 unless it is set.
	ListenHost, ListenPort string
	DefaultPort            uint16
	// FlatDirect makes one session of a direct chat and the threads that branch from it.
	FlatDirect bool
	FreeLogins bool // it sets no quota on logins
}

// BotSocketDir is where a job finds the directory of Platform.Socket.
const BotSocketDir = "/mnt/bot"

// Platforms lists those that have an adapter.
var Platforms = []Platform{{
	Name: "telegram", Prefix: "TELEGRAM", Account: "TELEGRAM_BOT_TOKEN", FreeLogins: true,
	Credentials: []string{"TELEGRAM_BOT_TOKEN"},
	Settings:    []string{"TELEGRAM_BASE_URL"},
	Hosts:       []string{"api.telegram.org:443"}, BaseURL: "TELEGRAM_BASE_URL",
}, {
	Name: "discord", Prefix: "DISCORD", Account: "DISCORD_BOT_TOKEN",
	Credentials: []string{"DISCORD_BOT_TOKEN"},
	Settings:    []string{"DISCORD_BASE_URL"},
	Hosts:       []string{"discord.com:443", "*.discord.gg:443", "cdn.discordapp.com:443"}, BaseURL: "DISCORD_BASE_URL",
}, {
	Name: "slack", Prefix: "SLACK", Account: "SLACK_BOT_TOKEN", FlatDirect: true,
	Credentials: []string{"SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"},
	Settings:    []string{"SLACK_BASE_URL"},
	Hosts: []string{
		"slack.com:443", "wss-primary.slack.com:443",
		"wss-backup.slack.com:443", "wss.slack.com:443",
		"files.slack.com:443",
	},
	BaseURL: "SLACK_BASE_URL",
}, {
	Name: "signal", Prefix: "SIGNAL", Account: "SIGNAL_ACCOUNT", FreeLogins: true,
	Settings: []string{"SIGNAL_ACCOUNT", "SIGNAL_HTTP_URL", "SIGNAL_SOCKET"},
	BaseURL:  "SIGNAL_HTTP_URL", Socket: "SIGNAL_SOCKET",
}, {
	Name: "relay", Prefix: "RELAY", Account: "RELAY_PORT",
	Credentials: []string{"RELAY_TOKEN"},
	Settings:    []string{"RELAY_HOST", "RELAY_PORT"},
	ListenHost:  "RELAY_HOST", ListenPort: "RELAY_PORT",
}, {
	Name: "whatsapp_cloud", Prefix: "WHATSAPP_CLOUD", Account: "WHATSAPP_CLOUD_PHONE_NUMBER_ID",
	Credentials: []string{"WHATSAPP_CLOUD_ACCESS_TOKEN", "WHATSAPP_CLOUD_APP_SECRET", "WHATSAPP_CLOUD_VERIFY_TOKEN"},
	Settings: []string{"WHATSAPP_CLOUD_PHONE_NUMBER_ID", "WHATSAPP_CLOUD_API_VERSION", "WHATSAPP_CLOUD_BASE_URL",
		"WHATSAPP_CLOUD_WEBHOOK_HOST", "WHATSAPP_CLOUD_WEBHOOK_PORT", "WHATSAPP_CLOUD_WEBHOOK_PATH"},
	Hosts: []string{"graph.facebook.com:443", "lookaside.fbsbx.com:443"}, BaseURL: "WHATSAPP_CLOUD_BASE_URL",
	ListenHost: "WHATSAPP_CLOUD_WEBHOOK_HOST", ListenPort: "WHATSAPP_CLOUD_WEBHOOK_PORT", DefaultPort: 8090,
}, {
	Name: "wecom", Prefix: "WECOM", Account: "WECOM_BOT_ID",
	Credentials: []string{"WECOM_SECRET"},
	Settings:    []string{"WECOM_BOT_ID", "WECOM_WEBSOCKET_URL"},
	Hosts:       []string{"openws.work.weixin.qq.com:443", "ww-aibot-img-1258476243.cos.ap-guangzhou.myqcloud.com:443"},
	BaseURL:     "WECOM_WEBSOCKET_URL",
}, {
	Name: "weixin", Prefix: "WEIXIN", Account: "WEIXIN_TOKEN",
	Credentials: []string{"WEIXIN_TOKEN"},
	Settings:    []string{"WEIXIN_ACCOUNT_ID", "WEIXIN_BASE_URL"},
	Hosts:       []string{"ilinkai.weixin.qq.com:443", "novac2c.cdn.weixin.qq.com:443"}, BaseURL: "WEIXIN_BASE_URL",
}, {
	Name: "qqbot", Prefix: "QQ", Account: "QQ_APP_ID",
	Credentials: []string{"QQ_CLIENT_SECRET"},
	Settings:    []string{"QQ_APP_ID", "QQ_BASE_URL"},
	Hosts: []string{
		"bots.qq.com:443", "api.sgroup.qq.com:443", "api.bot.qq.com:443",
		"multimedia.nt.qq.com.cn:443", "gchat.qpic.cn:443",
	},
	BaseURL: "QQ_BASE_URL",
}, {
	Name: "yuanbao", Prefix: "YUANBAO", Account: "YUANBAO_APP_ID",
	Credentials: []string{"YUANBAO_APP_SECRET"},
	Settings:    []string{"YUANBAO_APP_ID"},
	Hosts: []string{
		"bot.yuanbao.tencent.com:443", "bot-wss.yuanbao.tencent.com:443",
		"hunyuan-prod-1258344703.cos.ap-guangzhou.myqcloud.com:443",
		"hunyuan-prod-1258344703.cos.accelerate.myqcloud.com:443",
	},
}}

// PlatformNamed looks a platform up.
func PlatformNamed(name string) (Platform, bool) {
	for _, p := range Platforms {
		if p.Name == name {
			return p, true
		}
	}
	return Platform{}, false
}
