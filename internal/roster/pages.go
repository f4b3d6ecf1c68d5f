package roster

import (
	"iter"
	"slices"
	"sort"
)

const (
	pageSize = 128
	leaving  = -1 // in notBefore
)

// pages holds the members by rising ID. Those of a page lie side by side, so a
// game tick reads memory in a straight line, and a join moves one page at most.
type pages struct {
	index []pageRef
	len   int
}

type pageRef struct {
	lowest uint64 // every ID on an earlier page is lower, and none on this page is
	*page
}

type page struct {
	members []Member

	// No member has a turn before its entry in notBefore, nor any before earliest.
	// These let the lineup pass over sleepers without reading them.
	notBefore []int64
	earliest  int64

	hasLeavers bool
}

// locate returns the page and the place at which an ID is, or would be.
func (p *pages) locate(id uint64) (pageAt, at int, found bool) {
	if len(p.index) == 0 {
		return 0, 0, false
	}
	pageAt = sort.Search(len(p.index)-1, func(i int) bool { return p.index[i+1].lowest > id })
	members := p.index[pageAt].members
	at = sort.Search(len(members), func(i int) bool { return members[i].ID >= id })
	return pageAt, at, at < len(members) && members[at].ID == id
}

func (p *pages) find(id uint64) *Member {
	if pageAt, at, found := p.locate(id); found {
		return &p.index[pageAt].members[at]
	}
	return nil
}

func (p *pages) all() iter.Seq[*Member] {
	return func(yield func(*Member) bool) {
		for _, page := range p.index {
			for i := range page.members {
				if !yield(&page.members[i]) {
					return
				}
			}
		}
	}
}

func (p *pages) insert(m *Member) {
	if len(p.index) == 0 {
		p.index = append(p.index, pageRef{page: &page{}})
	}
	pageAt, at, _ := p.locate(m.ID)
	into := p.index[pageAt].page
	switch {
	case at == pageSize && pageAt == len(p.index)-1: // rising IDs fill their pages
		into, at = newPage(nil, nil, pageSize), 0
		p.index = append(p.index, pageRef{m.ID, into})
	case len(into.members) == pageSize:
		const half = pageSize / 2
		upper := newPage(into.members[half:], into.notBefore[half:], 0)
		*into = *newPage(into.members[:half], into.notBefore[:half], 0)
		p.index = slices.Insert(p.index, pageAt+1, pageRef{upper.members[0].ID, upper})
		if at > half {
			into, at = upper, at-half
		}
	}
	if len(into.members) == cap(into.members) { // append would double it
		*into = *newPage(into.members, into.notBefore, pageSize/8)
	}
	into.members = slices.Insert(into.members, at, *m)
	into.notBefore = slices.Insert(into.notBefore, at, 0)
	into.earliest = 0
	p.len++
}

// newPage copies members to a page with room for the given number of further members.
func newPage(members []Member, notBefore []int64, more int) *page {
	return &page{
		members:   append(make([]Member, 0, len(members)+more), members...),
		notBefore: append(make([]int64, 0, len(members)+more), notBefore...),
	}
}

func (p *pages) markLeaving(id uint64) {
	pageAt, at, _ := p.locate(id)
	p.index[pageAt].notBefore[at], p.index[pageAt].hasLeavers = leaving, true
}

// sweep takes the leavers out of one page. It returns the next page, or -1.
func (p *pages) sweep(pageAt int, left func(*Member)) (next int) {
	if pageAt == len(p.index) {
		if cap(p.index) > 4*len(p.index)+16 {
			p.index = append([]pageRef(nil), p.index...)
		}
		return -1
	}
	page, remaining := p.index[pageAt].page, 0
	if !page.hasLeavers {
		return pageAt + 1
	}
	for from := 0; from < len(page.members); from++ {
		to := from
		for to < len(page.members) && page.notBefore[to] != leaving {
			to++
		}
		if remaining < from {
			copy(page.members[remaining:], page.members[from:to])
			copy(page.notBefore[remaining:], page.notBefore[from:to])
		}
		remaining, from = remaining+to-from, to
		if to < len(page.members) {
			left(&page.members[to])
			p.len--
		}
	}
	clear(page.members[remaining:])
	page.members, page.notBefore, page.hasLeavers = page.members[:remaining], page.notBefore[:remaining], false
	switch {
	case remaining == 0:
		p.index = slices.Delete(p.index, pageAt, pageAt+1)
		return pageAt
	case remaining < cap(page.members)/4:
		*page = *newPage(page.members, page.notBefore, 0)
	}
	return pageAt + 1
}

// wake ends a member's sleep at game, and reports whether it would have slept on.
func (p *pages) wake(id uint64, game int64) bool {
	pageAt, at, found := p.locate(id)
	if !found || p.index[pageAt].members[at].wakesAt <= game {
		return false
	}
	page := p.index[pageAt]
	page.members[at].wakesAt, page.notBefore[at], page.earliest = game, 0, 0
	return true
}
