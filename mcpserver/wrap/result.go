package wrap

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"ksupervise/diag"
)

const (
	// metaKey holds, in a result's _meta, a diagnostic for each refusal that the result tells of.
	metaKey = "ksupervise/refusals"
	// maxListed bounds the refusals that one result spells out.
	maxListed = 5
	maxPath   = 4096
	// elicitationRequired is an error code that asks for input, and so is no failure.
	elicitationRequired = "-32042"

	overlapWarning = " Other calls were running, so this may belong to one of them."
)

// callAnswered takes the response to tools/call or tasks/result, which need not
// be the end of the call. It returns the patched result, or nil to relay it as it is.
func (r *Relay) callAnswered(q *request, m message) object {
	c, result := q.call, m.get("result").object()
	switch kind, task := result.get("resultType").text(), result.get("task").object(); {
	case c == nil:
		return nil
	case task.get("taskId") != nil && q.method == "tools/call":
		r.tracker.continueAsTask(c, task.get("taskId").text())
		if task = r.taskChanged(task); task == nil {
			return nil
		}
		return result.with("task", task.value())
	case kind == "task":
		r.tracker.continueAsTask(c, result.get("taskId").text())
		return r.taskChanged(result)
	case kind != "" && kind != "complete" || m.get("error").object().get("code").is(elicitationRequired):
		r.tracker.awaitInput(c)
		return nil
	}
	return r.finishCall(c, m.object, q.since2026)
}

// finishCall records the end of a call, and explains what was refused while it ran.
// The holder is a response or a task's last state: it has a "result" or an "error".
// It returns the result to send instead of either, or nil if there is nothing to explain.
func (r *Relay) finishCall(c *call, holder object, since2026 bool) object {
	result, problem := holder.get("result").object(), holder.get("error").object()
	if problem != nil {
		text := fmt.Sprintf("Error %s: %s", problem.get("code"), problem.get("message").text())
		result = object{}.with("content", array([]value{textItem(text)})).with("isError", value("true"))
		if since2026 {
			result = result.with("resultType", encode("complete"))
		}
	}
	failed, code, refused := readOutcome(result)
	r.tracker.end(c, failed, code)
	refusals, probes := r.tracker.attemptsOf(c)
	if code == "" {
		// A server that reports a refusal puts it in the result too. This result has none, so it was another call's.
		refusals = slices.DeleteFunc(refusals, func(a *attempt) bool { return a.Reported && a.overlapping })
	}
	if len(refusals) == 0 && (!failed || len(probes) == 0) {
		return nil
	}

	answer := result.get("content").texts()
	if refused {
		// The server has made the refusal object itself. Only what it does not know of is added.
		reported, rest := split(refusals, nil, answer)
		r.tracker.claim(reported)
		r.tracker.blame(c, reported)
		if rest = slices.DeleteFunc(rest, func(a *attempt) bool { return a.Reported || a.overlapping }); len(rest) == 0 {
			return nil
		}
		return r.withNote(c, result, "Also refused during this call:", rest)
	}
	arguments := r.withTargets(c.arguments.texts())
	named, unnamed := split(refusals, arguments, answer)
	if !failed {
		return r.withNote(c, result, "The call succeeded, but its work may be incomplete. Refused meanwhile:", append(named, unnamed...))
	}
	// A program that looks before it opens is told that the file does not exist. That is the
	// cause if the call or its error names the file. Otherwise it was most likely a search.
	hidden, searched := split(probes, arguments, answer)
	named = append(named, hidden...)
	slices.SortStableFunc(named, func(a, b *attempt) int { return len(b.Path) - len(a.Path) }) // a file before its directory
	if causes := append(named, unnamed...); len(causes) > 0 {
		r.tracker.blame(c, causes)
		return r.refusal(result, causes)
	}
	if problem != nil || r.announced.Load() {
		return nil
	}
	slices.Reverse(searched)
	return r.withNote(c, result, "In case the failure is about something missing: these exist and are hidden.", searched)
}

// readOutcome reads a result as kernelCAD means it. Code is a refusal code that the
// server reports; refused says that the result is the refusal object already.
func readOutcome(result object) (failed bool, code string, refused bool) {
	isError, body := result.get("isError").is("true"), result.get("structuredContent").object()
	if content := result.get("content").items(); body == nil && len(content) > 0 {
		if text := content[0].object().get("text"); len(text) > 1 && text[1] == '{' {
			body = parse([]byte(text.text())).object()
		}
	}
	failed = isError || body.get("ok").is("false")
	if code := body.get("errorCode").text(); failed && diag.IsRefusal(code) {
		return true, code, isError
	}
	for _, d := range body.get("diagnostics").items() {
		if code := d.object().get("code").text(); failed && diag.IsRefusal(code) {
			return true, code, false
		}
	}
	return failed, "", false
}

// withTargets adds where each argument leads, if it is the path of something that exists.
func (r *Relay) withTargets(arguments []string) []string {
	for _, name := range arguments[:min(len(arguments), maxKept)] {
		if name == "" || len(name) > maxPath {
			continue
		} else if !filepath.IsAbs(name) {
			name = r.config.Sandbox.Workspace + "/" + name
		}
		if target, err := filepath.EvalSymlinks(name); err == nil {
			arguments = append(arguments, target)
		}
	}
	return arguments
}

// split separates the attempts whose file or address is named in a call's arguments or answer from the others.
func split(attempts []*attempt, arguments, answer []string) (named, others []*attempt) {
	texts := slices.Concat(arguments, answer)
	for _, a := range attempts {
		names := []string{a.Path, a.Address}
		if strings.Contains(a.Given, "/") {
			names = append(names, a.Given)
		}
		if a.Reported {
			names = append(names, a.Reason, strings.Trim(string(encode(a.Reason)), `"`))
		}
		if a.Given != "" && slices.Contains(arguments, a.Given) || slices.ContainsFunc(names, func(name string) bool { return mentions(texts, name) }) {
			named = append(named, a)
		} else {
			others = append(others, a)
		}
	}
	return named, others
}

// mentions reports whether one of the texts holds the path, or a path below it.
func mentions(texts []string, path string) bool {
	inName := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' }
	for _, text := range texts {
		for len(path) > 1 {
			before, after, found := strings.Cut(text, path)
			if !found {
				break
			}
			left, _ := utf8.DecodeLastRuneInString(before)
			right, _ := utf8.DecodeRuneInString(strings.TrimPrefix(after, "."))
			if !inName(left) && !inName(right) {
				return true
			}
			text = after
		}
	}
	return false
}

// refusal turns a failed result into the refusal object for the first cause, followed by what the server answer.
func (r *Relay) refusal(result object, causes []*attempt) object {
	d := causes[0].Diagnostic()
	if causes[0].overlapping {
		d.Message += overlapWarning
	}
	content := result.get("content").items()
	if structured := result.get("structuredContent"); len(content) == 0 && structured != nil {
		content = []value{textItem(string(structured))}
	}
	content = slices.Insert(content, 0, textItem(string(encode(r.config.Sandbox.Refusal(d)))))
	if len(causes) > 1 {
		content = append(content, textItem(note("Also refused during this call:", causes[1:])))
	}
	return withMeta(result.without("structuredContent").with("content", array(content)).with("isError", value("true")), causes)
}

// withNote adds a note on the attempts to a result: as its last text item, and in any structuredContent.
func (r *Relay) withNote(c *call, result object, lead string, attempts []*attempt) object {
	text := note(lead, attempts)
	result = result.with("content", array(append(result.get("content").items(), textItem(text))))
	return withMeta(r.withStructuredNote(c, result, text), attempts)
}

func note(lead string, attempts []*attempt) string {
	text := NotePrefix + " " + lead
	for _, a := range attempts[:min(len(attempts), maxListed)] {
		if text += "\n- " + sentence(&a.Event); a.overlapping {
			text += overlapWarning
		}
	}
	if len(attempts) > maxListed {
		text += "\n- More are in the audit log."
	}
	return text
}

func sentence(e *diag.Event) string {
	d := e.Diagnostic()
	if d.Hint == "" {
		return "[" + d.Code + "] " + d.Message
	}
	return "[" + d.Code + "] " + d.Message + " Hint: " + d.Hint
}

// withMeta lists the attempts as diagnostics in _meta, for programs to read.
func withMeta(result object, attempts []*attempt) object {
	type entry struct {
		*diag.Diagnostic
		Overlapped bool `json:"overlapped"`
	}
	var entries []entry
	for _, a := range attempts[:min(len(attempts), maxListed)] {
		entries = append(entries, entry{a.Diagnostic(), a.overlapping})
	}
	return result.with("_meta", result.get("_meta").object().with(metaKey, encode(entries)).value())
}

func textItem(text string) value {
	return object{}.with("type", encode("text")).with("text", encode(text)).value()
}
