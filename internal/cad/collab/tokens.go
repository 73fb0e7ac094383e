package collab

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// maxDepth is how deep a script's brackets may nest.
const maxDepth = 200

// A token is a word of a script. TypeScript has the same words as JavaScript.
type token struct {
	kind   js.TokenType
	text   string
	before string // the white space and comments since the last token
	line   int    // from 1
	column int    // from 1, in UTF-16 units
	span   int    // for an opening bracket, how many tokens further on it closes; else 0
}

// code is a run of tokens whose brackets match. What comes before the first is not part of it.
type code []token

// lex splits a script, and returns what follows its last token.
func lex(text string) (tokens code, rest string, err error) {
	if strings.HasPrefix(text, "#!") {
		rest, _, _ = strings.Cut(text, "\n")
	}
	lexer, between := js.NewLexer(parse.NewInputString(text[len(rest):])), []byte(rest)
	line, column, open := 1, 1, []int{}
	for {
		kind, data := lexer.Next()
		if (kind == js.DivToken || kind == js.DivEqToken) && (len(tokens) == 0 || !tokens.endsValue()) {
			kind, data = lexer.RegExp()
		}
		switch kind {
		case js.ErrorToken:
			if !errors.Is(lexer.Err(), io.EOF) {
				return nil, "", fmt.Errorf("line %d cannot be read", line)
			} else if len(open) > 0 {
				return nil, "", fmt.Errorf("a bracket on line %d is never closed", tokens[open[len(open)-1]].line)
			}
			return tokens, string(between), nil
		case js.WhitespaceToken, js.LineTerminatorToken, js.CommentToken, js.CommentLineTerminatorToken:
			between = append(between, data...)
		default:
			tokens, between = append(tokens, token{kind: kind, text: string(data), before: string(between), line: line, column: column}), between[:0]
			if open, err = tokens.match(open); err != nil {
				return nil, "", err
			}
		}
		for _, r := range string(data) {
			if column++; r == '\n' {
				line, column = line+1, 1
			} else if r > 0xffff {
				column++
			}
		}
	}
}

var closers = map[js.TokenType]js.TokenType{
	js.OpenParenToken: js.CloseParenToken, js.OpenBracketToken: js.CloseBracketToken, js.OpenBraceToken: js.CloseBraceToken, js.TemplateStartToken: js.TemplateEndToken,
}

// match takes the last token into the list of open brackets.
func (c code) match(open []int) ([]int, error) {
	last := len(c) - 1
	switch c[last].kind {
	case js.OpenParenToken, js.OpenBracketToken, js.OpenBraceToken, js.TemplateStartToken:
		if len(open) == maxDepth {
			return nil, fmt.Errorf("on line %d, brackets nest more than %d deep", c[last].line, maxDepth)
		}
		return append(open, last), nil
	case js.CloseParenToken, js.CloseBracketToken, js.CloseBraceToken, js.TemplateEndToken:
		if len(open) == 0 || closers[c[open[len(open)-1]].kind] != c[last].kind {
			return nil, fmt.Errorf("a bracket on line %d matches none", c[last].line)
		}
		c[open[len(open)-1]].span = last - open[len(open)-1]
		return open[:len(open)-1], nil
	}
	return open, nil
}

// is reports whether there is an i-th token, and it is one of the words.
func (c code) is(i int, words ...string) bool {
	return i >= 0 && i < len(c) && slices.Contains(words, c[i].text)
}

func (c code) isName(i int) bool { return i >= 0 && i < len(c) && js.IsIdentifier(c[i].kind) }

// next returns the index after token i, or after the brackets that it opens.
func (c code) next(i int) int { return i + c[i].span + 1 }

// find returns the index of the first of the words that is outside all brackets, or -1.
func (c code) find(words ...string) int {
	for i := 0; i < len(c); i = c.next(i) {
		if c.is(i, words...) {
			return i
		}
	}
	return -1
}

// bracketed reports whether all of the code is in one pair of that bracket.
func (c code) bracketed(bracket string) bool { return c.is(0, bracket) && c.next(0) == len(c) }

// endsValue reports whether an expression can end with the last token.
func (c code) endsValue() bool {
	i := len(c) - 1
	switch c[i].kind {
	case js.StringToken, js.TemplateToken, js.TemplateEndToken, js.RegExpToken:
		return true
	case js.NotToken: // TypeScript's x!
		return i > 0 && c[i].before == "" && c[:i].endsValue()
	}
	return js.IsNumeric(c[i].kind) || c.isName(i) && !c.is(i, "let", "as", "of") || c.is(i, ")", "]", "}", "++", "--", "this", "true", "false", "null") ||
		c.is(i-1, ".", "?.") || c.is(i-1, "as") && c.is(i, "const")
}

// String returns the code as it was written.
func (c code) String() string {
	var text strings.Builder
	for i, t := range c {
		if i > 0 {
			text.WriteString(t.before)
		}
		text.WriteString(t.text)
	}
	return text.String()
}

// meaning returns the code without comments, and without what a formatter changes: white space, quotes, last commas and semicolons.
func (c code) meaning() string {
	var words []string
	for i, t := range c {
		switch {
		case t.text == "," && c.is(i+1, ")", "]", "}") && !c.is(i-1, ",", "["), t.text == ";" && (i == len(c)-1 || c.is(i+1, "}")):
		case t.kind == js.StringToken:
			words = append(words, "'"+unquoted(t)+"'")
		default:
			words = append(words, t.text)
		}
	}
	return strings.Join(words, " ")
}

// comments returns the words of the comments within the code.
func (c code) comments() string {
	var words []string
	for _, t := range c[min(1, len(c)):] {
		words = append(words, strings.Fields(t.before)...)
	}
	return strings.Join(words, " ")
}

func unquoted(t token) string {
	if t.kind == js.StringToken {
		return t.text[1 : len(t.text)-1]
	}
	return t.text
}
