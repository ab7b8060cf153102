package notify

import (
	"cmp"
	"fmt"
	"strings"
)

// maxSlackText is the most characters that a block takes.
const maxSlackText = 3000

type slackMessage struct {
	// Text is what a push notification shows.
	Text   string       `json:"text"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackMessageOf sends the message, which may quote users' data, as plain text, so that it can mention nobody.
func slackMessageOf(n Notice) slackMessage {
	title := slackEscape.Replace(strings.ToUpper(string(n.State)) + " " + n.title())
	heading := "*" + title + "*" + slackLink(n.Run, "Run") + slackLink(n.Runbook, "Runbook")
	return slackMessage{Text: title, Blocks: []slackBlock{
		{Type: "section", Text: slackText{Type: "mrkdwn", Text: heading}},
		{Type: "section", Text: slackText{Type: "plain_text", Text: fmt.Sprintf("%.*s", maxSlackText, cmp.Or(n.Message, n.Alert))}},
	}}
}

func slackLink(address, label string) string {
	switch address = slackEscape.Replace(address); {
	case address == "":
		return ""
	case !strings.HasPrefix(address, "http"):
		return " · `" + address + "`"
	}
	return " · <" + address + "|" + label + ">"
}
