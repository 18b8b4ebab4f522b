package auditscan

import "time"

// A clock parses times in JSON. It remembers the latest minute, which most records share with the one before.
type clock struct {
	text   [len(`"2006-01-02T15:04:`)]byte
	minute time.Time
}

func (c *clock) parse(text []byte, t *time.Time) bool {
	if len(text) > len(c.text) && string(text[:len(c.text)]) == string(c.text[:]) {
		if past, ok := secondsInUTC(text[len(c.text):]); ok {
			*t = c.minute.Add(past)
			return true
		}
	}
	if t.UnmarshalJSON(text) != nil {
		return false
	}
	if past, ok := secondsInUTC(text[min(len(c.text), len(text)):]); ok {
		copy(c.text[:], text)
		c.minute = t.Add(-past)
	}
	return true
}

// secondsInUTC reads the end of a time, such as 05.25Z".
func secondsInUTC(text []byte) (past time.Duration, ok bool) {
	if !isDigit(text, 0) || !isDigit(text, 1) || text[0] > '5' {
		return 0, false
	}
	past = time.Duration(10*(text[0]-'0')+text[1]-'0') * time.Second
	at := 2
	if has(text, at, '.') && isDigit(text, at+1) {
		at++
		for unit := time.Second / 10; isDigit(text, at); unit /= 10 {
			past += unit * time.Duration(text[at]-'0')
			at++
		}
	}
	return past, string(text[at:]) == `Z"`
}
