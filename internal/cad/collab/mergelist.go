package collab

import (
	"cmp"
	"slices"
	"strings"
)

// A listKind says what a list's items are.
type listKind int

const (
	statementList listKind = iota
	chainList
	argumentList // by position
	memberList
	shapeList // any number of shapes, as in a union
)

// moves are the calls that change where a later call's coordinates lie on the shape.
var moves = strings.Fields("translate rotate rotateX rotateY rotateZ alongAxis scale reflect mirror recenter seatOnFloor patternLinear patternGrid patternCircular")

// list merges a list, and returns its text.
func (m *merger) list(l three[list], at place, kind listKind) string {
	order := m.rows(l)
	bothRemoved := slices.IndexFunc(order.base, func(r *row) bool { return r.head == nil && r.yours == nil })
	known := len(m.conflicts)
	rows, ok := interleave(order, func(head, yours *item) {
		if len(m.conflicts) > known || m.ctx.Err() != nil { // one such conflict says enough about a list
			return
		}
		if bothRemoved >= 0 {
			m.conflict(sameFeature, at, three[code]{order.base[bothRemoved].base.code, head.code, yours.code}, "Both sides replaced a part of %s, differently.", at)
		} else if orderMatters(head, yours, kind) {
			m.conflict(sameFeature, at, three[code]{nil, head.code, yours.code},
				"Both sides added to %s at one place, and one of them moves or copies the shape, so the order matters.", at)
		}
	})
	if !ok {
		cause := sameFeature
		if kind == statementList {
			cause = unowned
		}
		return m.conflict(cause, at, three[code]{}, "Both sides changed the order within %s.", at)
	}
	var items []*mergedItem
	for _, r := range rows {
		if merged := m.row(*r, r.place(at, kind), kind); merged != nil {
			items = append(items, merged)
		}
	}
	if kind == argumentList {
		m.checkPositions(l, at)
	}
	opening, closing := m.gap(each(l, func(l list) string { return l.opening }), at), m.gap(each(l, func(l list) string { return l.closing }), at)
	return opening + join(items, kind, l.head.lastComma, closing)
}

// checkPositions refuses to merge arguments by position when one side has put one in or taken one out before the last.
func (m *merger) checkPositions(l three[list], at place) {
	for _, side := range []list{l.head, l.yours} {
		shorter, longer := l.base.items, side.items
		if len(shorter) > len(longer) {
			shorter, longer = longer, shorter
		}
		if last := len(shorter) - 1; last >= 0 && shorter[last].meaning() != longer[last].meaning() && shorter[last].meaning() == longer[len(longer)-1].meaning() {
			m.conflict(sameFeature, at, three[code]{}, "One side has moved the arguments of %s, and the other has changed them.", at)
		}
	}
}

// orderMatters reports whether two additions at one place work on one shape, and one of them moves it.
func orderMatters(a, b *item, kind listKind) bool {
	isMove := func(it *item) bool {
		_, value, _ := valueOf(it.code)
		l, _ := chain(value)
		return slices.Contains(moves, it.key) || slices.ContainsFunc(l.items, func(link *item) bool { return slices.Contains(moves, link.key) })
	}
	oneShape := kind == chainList || kind == statementList && a.isName(0) && a.declared() == nil && a.code[0].text == b.code[0].text
	return oneShape && (isMove(a) || isMove(b))
}

// place names a row within a list.
func (r row) place(list place, kind listKind) place {
	it := cmp.Or(r.head, r.yours, r.base)
	switch {
	case kind == statementList:
		return place{target: it.key}
	case kind == chainList, kind == shapeList:
		return list
	case kind == memberList:
		return place{list.target, dotted(list.name, it.key)}
	case it.bracketed("{") || list.target == "param": // its members have names, or the parameter has
		return list
	}
	return place{list.target, it.key}
}

type mergedItem struct{ lead, text, tail string }

// row merges one item. It returns nil if the item is gone.
func (m *merger) row(r row, at place, kind listKind) *mergedItem {
	versions := each(three[*item](r), func(it *item) *item { return cmp.Or(it, &item{}) })
	c := each(versions, func(it *item) code { return it.code })
	if kind == statementList {
		m.noteChange(c, at)
	}
	if r.addedByOne() {
		added := cmp.Or(r.head, r.yours)
		return &mergedItem{added.lead, added.String(), added.tail}
	}
	isValue, values := kind == argumentList || kind == memberList, c
	if kind == memberList {
		values = each(c, memberValue)
	}
	if r.head == nil || r.yours == nil {
		if kept := cmp.Or(r.head, r.yours); kept.meaning() == r.base.meaning() {
			return nil
		} else if kind == chainList {
			at = place{target: dotted(at.target, kept.key)}
		}
		switch {
		case isValue:
			m.different(values, at)
		case kind == statementList && isPlainCode(c.base):
			m.conflict(unowned, at, c, "One side removed %s, and the other changed it.", at)
		default:
			m.conflict(sameFeature, at, c, "One side removed %s, and the other changed it.", at)
		}
		return nil
	}
	merged := &mergedItem{
		lead: m.gap(each(versions, func(it *item) string { return it.lead }), at),
		tail: m.gap(each(versions, func(it *item) string { return it.tail }), at),
	}
	text, ok := whole(c)
	switch {
	case ok:
	case r.base == nil && isValue:
		text = m.addedByBoth(values, at, kind)
	case r.base == nil:
		m.conflict(duplicateID, at, c, "Both sides added %s, differently.", at)
	case kind == statementList:
		text = m.statement(c, at)
	case kind == chainList:
		text = m.link(c, at)
	case kind == memberList && len(c.base) > 2 && len(c.head) > 2 && len(c.yours) > 2:
		text = c.head[:2].String() + c.head[2].before + m.value(values, at)
	case kind == memberList:
		m.different(values, at)
	default:
		text = m.value(c, at)
	}
	merged.text = text
	return merged
}

// addedByBoth merges an argument or a member that base lacks. Two objects of options become one.
func (m *merger) addedByBoth(c three[code], at place, kind listKind) string {
	if kind == argumentList && c.head.bracketed("{") && c.yours.bracketed("{") {
		c.base, _, _ = lex("{}") // it is valid
		return m.value(c, at)
	}
	return m.different(c, at)
}

func (m *merger) noteChange(c three[code], at place) {
	switch yours := c.yours.meaning(); {
	case yours == c.base.meaning() || yours == c.head.meaning():
	case c.base == nil:
		m.changes = append(m.changes, Change{"add", at.target})
	case c.yours == nil:
		m.changes = append(m.changes, Change{"remove", at.target})
	default:
		m.changes = append(m.changes, Change{"change", at.target})
	}
}

// join writes a list. Items that were never neighbours may need a line break between them.
func join(items []*mergedItem, kind listKind, lastComma bool, closing string) string {
	var text strings.Builder
	inComment := false
	gap := func(gap string, needsBreak bool) {
		if !strings.HasPrefix(strings.TrimLeft(gap, " \t"), "\n") && (inComment || needsBreak && !strings.Contains(gap, "\n")) {
			text.WriteString("\n")
		}
		text.WriteString(gap)
	}
	hasCommas := kind != statementList && kind != chainList
	for i, it := range items {
		switch {
		case i == 0 && kind == statementList:
			it.lead = strings.TrimLeft(it.lead, "\n")
		case i > 0 && hasCommas:
			it.lead = cmp.Or(it.lead, " ")
		}
		gap(it.lead, kind == statementList && i > 0 && (it.lead == "" || !strings.HasSuffix(items[i-1].text, ";")))
		if text.WriteString(it.text); hasCommas && (i < len(items)-1 || lastComma) {
			text.WriteString(",")
		}
		text.WriteString(it.tail)
		inComment = it.tail != ""
	}
	gap(closing, false)
	return text.String()
}
