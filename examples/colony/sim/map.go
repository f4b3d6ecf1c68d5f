package sim

import (
	"container/heap"
	"image"
	"math/rand/v2"
	"slices"
)

// The size of the map, in cells.
const Width, Height = 240, 135

const roomSize = 15

// The straight ways come first.
var ways = [8]image.Point{{1, 0}, {0, 1}, {-1, 0}, {0, -1}, {1, 1}, {-1, 1}, {-1, -1}, {1, -1}}

// A Map is a grid of rooms, each of which can be reached.
type Map struct{ walls [Width * Height]bool }

func cell(p image.Point) int { return p.Y*Width + p.X }

// Wall reports whether a cell is a wall or outside the map.
func (m *Map) Wall(p image.Point) bool {
	return p.X < 0 || p.Y < 0 || p.X >= Width || p.Y >= Height || m.walls[cell(p)]
}

// newMap gives each room a door to the north or the west, and some of them both.
func newMap(random *rand.Rand) *Map {
	m := &Map{}
	for top := 0; top < Height; top += roomSize {
		for left := 0; left < Width; left += roomSize {
			door, side := 2+random.IntN(roomSize-6), random.IntN(3)
			for i := range roomSize {
				inDoor := i >= door && i < door+4
				m.walls[cell(image.Pt(left+i, top))] = top > 0 && (!inDoor || side == 0 && left > 0)
				m.walls[cell(image.Pt(left, top+i))] = left > 0 && (!inDoor || side == 1 && top > 0)
			}
			m.walls[cell(image.Pt(left, top))] = left+top > 0
		}
	}
	return m
}

// Across returns a cell on the far side of the map.
func Across(p image.Point) image.Point { return image.Pt((p.X+Width/2)%Width, Height-1-p.Y) }

// nearestOpen moves a cell onto the map, and off a wall.
func (m *Map) nearestOpen(p image.Point) image.Point {
	p = image.Pt(min(max(p.X, 0), Width-1), min(max(p.Y, 0), Height-1))
	if m.Wall(p) {
		p = image.Pt(max(p.X, p.X/roomSize*roomSize+1), max(p.Y, p.Y/roomSize*roomSize+1))
	}
	return p
}

// canGo lets nobody cut a corner.
func (m *Map) canGo(from, way image.Point) bool {
	return !m.Wall(from.Add(way)) && !m.Wall(from.Add(image.Pt(way.X, 0))) && !m.Wall(from.Add(image.Pt(0, way.Y)))
}

// findPath is A* as it stands in any textbook, but for the call to yield. It
// returns the cells to step on, or nil once yield says that it is cancelled.
func (m *Map) findPath(from, to image.Point, yield func() bool) (path []image.Point) {
	from, to = m.nearestOpen(from), m.nearestOpen(to)
	cost, cameBy := make([]int32, Width*Height), make([]uint8, Width*Height) // a cost of 0 means unseen
	cost[cell(from)] = 1
	for open := (&frontier{{from, 1, 0}}); open.Len() > 0; {
		if !yield() {
			return nil
		}
		at := heap.Pop(open).(node)
		if at.Point == to {
			for p := to; p != from; p = p.Sub(ways[cameBy[cell(p)]]) {
				path = append(path, p)
			}
			break
		}
		if at.cost > cost[cell(at.Point)] {
			continue
		}
		for i, way := range ways {
			next, nextCost := at.Add(way), at.cost+distance(way)
			if m.canGo(at.Point, way) && (cost[cell(next)] == 0 || nextCost < cost[cell(next)]) {
				cost[cell(next)], cameBy[cell(next)] = nextCost, uint8(i)
				heap.Push(open, node{next, nextCost, nextCost + distance(to.Sub(next))})
			}
		}
	}
	slices.Reverse(path)
	return path
}

// distance counts 10 for a straight step and 14 for a diagonal one.
func distance(d image.Point) int32 {
	x, y := max(d.X, -d.X), max(d.Y, -d.Y)
	return int32(10*max(x, y) + 4*min(x, y))
}

type node struct {
	image.Point
	cost, estimate int32
}

type frontier []node

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].estimate < f[j].estimate }
func (f frontier) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(n any)        { *f = append(*f, n.(node)) }

func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}
