package inbox

// A list is a doubly linked queue, from which a cancelled task can be taken
// out wherever it stands. Its owner locks it.
type list[T any] struct {
	front, back *node[T]
	len         int
}

type node[T any] struct {
	value      T
	in         *list[T] // nil once it is out
	prev, next *node[T]
}

func (l *list[T]) push(v T) *node[T] {
	n := &node[T]{value: v}
	l.link(n)
	return n
}

func (l *list[T]) link(n *node[T]) {
	n.in, n.prev = l, l.back
	if l.back == nil {
		l.front = n
	} else {
		l.back.next = n
	}
	l.back = n
	l.len++
}

// take unlinks n and returns its value. The node keeps nothing alive after
// that, however long its cancel function is held.
func (l *list[T]) take(n *node[T]) T {
	if n.prev == nil {
		l.front = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.back = n.prev
	} else {
		n.next.prev = n.prev
	}
	l.len--
	v := n.value
	*n = node[T]{}
	return v
}

func (l *list[T]) clear() {
	for l.front != nil {
		l.take(l.front)
	}
}
