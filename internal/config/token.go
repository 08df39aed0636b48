package config

import "strings"

// A token is a string, a bare word or a punctuation mark of a TOML file.
type token struct {
	text   string
	offset int
	line   int
}

func (t token) end() int { return t.offset + len(t.text) }

// tokenize splits text that the TOML library has accepted. The library gives
// the values; tokens add what it forgets: their lines, and numbers as typed.
func tokenize(source string) []token {
	var tokens []token
	for offset, line := 0, 1; offset < len(source); {
		text := source[offset : offset+tokenLength(source[offset:])]
		if !strings.ContainsAny(text[:1], "# \t\r\n") {
			tokens = append(tokens, token{text, offset, line})
		}
		offset += len(text)
		line += strings.Count(text, "\n")
	}
	return tokens
}

func tokenLength(rest string) int {
	stops := "[]{}=,#\"' \t\r\n"
	switch rest[0] {
	case '"', '\'':
		return stringLength(rest)
	case '#':
		stops = "\n"
	}
	if length := strings.IndexAny(rest, stops); length >= 0 {
		return max(length, 1)
	}
	return len(rest)
}

func stringLength(rest string) int {
	quote := rest[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(rest, triple) {
		quote = triple
	}
	for i := len(quote); i < len(rest); i++ {
		if rest[i] == '\\' && quote[0] == '"' {
			i++
		} else if strings.HasPrefix(rest[i:], quote) {
			// The text of a triple-quoted string may itself end in quotes.
			return len(rest) - len(strings.TrimLeft(rest[i:], quote))
		}
	}
	return len(rest)
}

// span returns the tokens of the value or table header that tokens begins with.
func span(tokens []token) []token {
	depth := 0
	for i, t := range tokens {
		switch t.text {
		case "[", "{":
			depth++
		case "]", "}":
			depth--
		}
		if depth == 0 {
			return tokens[:i+1]
		}
	}
	return tokens
}
