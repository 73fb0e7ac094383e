package collab

import (
	"cmp"
	"slices"
)

// A row is one item in the three versions. It is nil in a version that lacks it.
type row struct{ base, head, yours *item }

func (r row) addedByOne() bool { return r.base == nil && (r.head == nil || r.yours == nil) }

// align returns, for each item of a changed list, the item of base that it is a version of.
// Unique items are found wherever they have moved. The others keep their order,
// and among those with one key, the most alike are paired.
func (m *merger) align(base, changed []*item) map[*item]*item {
	origin, byKey := map[*item]*item{}, map[string]*item{}
	for _, it := range base {
		if it.unique {
			byKey[it.key] = it
		}
	}
	paired := map[*item]bool{}
	for _, it := range changed {
		if old := byKey[it.key]; it.unique && old != nil {
			origin[it], paired[it], paired[old] = old, true, true
		}
	}
	isPaired := func(it *item) bool { return paired[it] }
	base, changed = slices.DeleteFunc(slices.Clone(base), isPaired), slices.DeleteFunc(slices.Clone(changed), isPaired)

	// best[i][k] is the most that base[i:] and changed[k:] can have in common.
	olds, news, best := profiles(base), profiles(changed), make([][]float32, len(base)+1)
	best[len(base)] = make([]float32, len(changed)+1)
	for i := len(base) - 1; i >= 0; i-- {
		best[i] = make([]float32, len(changed)+1)
		for k := len(changed) - 1; k >= 0 && m.ctx.Err() == nil; k-- {
			best[i][k] = max(best[i+1][k], best[i][k+1], best[i+1][k+1]+likeness(olds[i], news[k]))
		}
	}
	for i, k := 0, 0; i < len(base) && k < len(changed); {
		switch like := likeness(olds[i], news[k]); {
		case like > 0 && best[i][k] == best[i+1][k+1]+like:
			origin[changed[k]], paired[changed[k]], paired[base[i]] = base[i], true, true
			i, k = i+1, k+1
		case best[i][k] == best[i+1][k]:
			i++
		default:
			k++
		}
	}
	// What is left, and is the same on both sides, has moved.
	for k, it := range changed {
		for i := 0; i < len(base) && !paired[it]; i++ {
			if !paired[base[i]] && olds[i].meaning == news[k].meaning {
				origin[it], paired[it], paired[base[i]] = base[i], true, true
			}
		}
	}
	return origin
}

// A profile is what likeness needs of an item.
type profile struct {
	key, meaning string
	words        []string // sorted
}

func profiles(items []*item) []profile {
	all := make([]profile, len(items))
	for i, it := range items {
		all[i] = profile{key: it.key, meaning: it.meaning()}
		for _, t := range it.code {
			all[i].words = append(all[i].words, unquoted(t))
		}
		slices.Sort(all[i].words)
	}
	return all
}

// likeness is 0 for items that are not versions of each other, 3 for the same code, and otherwise up to 1, by the words that they share.
func likeness(a, b profile) float32 {
	if a.key != b.key {
		return 0
	} else if a.meaning == b.meaning {
		return 3
	}
	shared := 0
	for i, k := 0, 0; i < len(a.words) && k < len(b.words); {
		switch {
		case a.words[i] < b.words[k]:
			i++
		case a.words[i] > b.words[k]:
			k++
		default:
			i, k, shared = i+1, k+1, shared+1
		}
	}
	return float32(2*shared+1) / float32(len(a.words)+len(b.words)+1)
}

// rows pairs the items of three lists, and returns the rows in the order of each. Items that both
// sides added are one row if they are unique and have one key, or are the same code.
func (m *merger) rows(l three[list]) (order three[[]*row]) {
	ofBase := map[*item]*row{}
	for _, it := range l.base.items {
		ofBase[it] = &row{base: it}
		order.base = append(order.base, ofBase[it])
	}
	identity := func(it *item) string {
		if it.unique {
			return it.key
		}
		return it.meaning()
	}
	added, origin := map[string][]*row{}, m.align(l.base.items, l.head.items)
	for _, it := range l.head.items {
		r := ofBase[origin[it]]
		if r == nil {
			r = &row{}
			added[identity(it)] = append(added[identity(it)], r)
		}
		r.head, order.head = it, append(order.head, r)
	}
	origin = m.align(l.base.items, l.yours.items)
	for _, it := range l.yours.items {
		r := ofBase[origin[it]]
		if twins := added[identity(it)]; r == nil && len(twins) > 0 {
			r, added[identity(it)] = twins[0], twins[1:]
		} else if r == nil {
			r = &row{}
		}
		r.yours, order.yours = it, append(order.yours, r)
	}
	return order
}

// interleave returns the rows of both sides in one order. It fails if both have moved items, and differently.
// Where both added at one place, clash is called for each such pair. Head's come first, unless only yours has moved items.
func interleave(order three[[]*row], clash func(head, yours *item)) (merged []*row, ok bool) {
	kept := func(rows []*row) []*row {
		return slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.base == nil || r.head == nil || r.yours == nil })
	}
	frame, other := order.head, order.yours
	if base, head, yours := kept(order.base), kept(order.head), kept(order.yours); !slices.Equal(yours, base) && !slices.Equal(yours, head) {
		if !slices.Equal(head, base) {
			return nil, false
		}
		frame, other = other, frame
	}
	merged = slices.Clone(frame)
	inFrame := map[*row]bool{}
	for _, r := range frame {
		inFrame[r] = true
	}
	at, passed := 0, []*row(nil)
	for _, r := range other {
		if inFrame[r] {
			at, passed = slices.Index(merged, r)+1, nil
			continue
		}
		for ; at < len(merged) && merged[at].addedByOne(); at++ {
			passed = append(passed, merged[at])
		}
		for _, earlier := range passed {
			if r.addedByOne() {
				clash(cmp.Or(earlier.head, r.head), cmp.Or(earlier.yours, r.yours))
			}
		}
		merged, at = slices.Insert(merged, at, r), at+1
	}
	return merged, true
}
