package graph

import "reflect"

type cloner struct {
	*survey
	assembly
	copies queue[copying]
}

type copying struct{ to, from run }

func clone(catalog *catalog, to, from reflect.Value) {
	c := cloner{survey: newSurvey(catalog, from, false)}
	c.copy(to, from, catalog.root)
	for next := range c.copies.drain {
		c.copyRun(next.to, next.from)
	}
	c.finish()
}

// copyLater does at once what leads no further.
func (c *cloner) copyLater(to, from run) {
	if from.closed {
		c.copyRun(to, from)
	} else {
		c.copies.push(copying{to, from})
	}
}

func (c *cloner) copyRun(to, from run) {
	switch {
	case !from.hasIdentity():
	case from.count == 1:
		c.copy(to.first, from.first, from.plan)
	case from.plain:
		reflect.Copy(to.slice(), from.slice())
	default:
		targets := to.slice()
		for i, v := range from.all {
			c.copy(targets.Index(i), v, from.plan)
		}
	}
}

// copy fills in to, which is zero.
func (c *cloner) copy(to, from reflect.Value, p *plan) {
	switch {
	case p.plain || p.kind == kindAsset || p.kind == kindRefused:
		to.Set(from)
	case p.standard != nil:
		p.copyStandard(to, from)
	case p.kind == kindStruct:
		for i := range p.fields {
			f := &p.fields[i]
			c.copy(f.of(to), f.of(from), f.plan)
		}
	case p.kind == kindArray:
		c.copyRun(p.target(to), p.target(from))
	case from.IsNil():
	case p.kind == kindInterface:
		c.copyHeld(to, from.Elem())
	case p.kind == kindMap:
		to.Set(c.copyOfMap(from, p).Convert(p.typ))
	default:
		p.point(to, c.copyOfRun(p.target(from)))
	}
}

func (c *cloner) copyHeld(to, held reflect.Value) {
	if p := c.plan(held.Type()); p.plain {
		to.Set(held) // nobody can change it
	} else {
		c.copyLater(c.newBox(to, p), run{p, copyOf(held), 1})
	}
}

func (c *cloner) copyOfMap(from reflect.Value, p *plan) reflect.Value {
	m := c.survey.maps[from.Pointer()]
	if !m.copied.IsValid() {
		to := c.newMap(p, m.keys.count)
		m.copied = to.into
		c.copyLater(to.keys, m.keys)
		c.copyLater(to.values, m.values)
	}
	return m.copied
}

func (c *cloner) copyOfRun(from run) run {
	if !from.hasIdentity() {
		return from.newRun(from.count)
	}
	at := c.byIdentity[from.identity()].place
	if b := at.block; b.copied.count == 0 {
		b.copied = b.newRun(b.count)
		c.copyLater(b.copied, b.run)
	}
	to := at.block.copied.from(at.index)
	for _, step := range at.steps {
		to = to.inside(step)
	}
	to.count = from.count
	return to
}
