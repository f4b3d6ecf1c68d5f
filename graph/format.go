package graph

// The bytes are "gograph", the version as a byte, a table of types, the values of As, and the value. Numbers are the
// varints of encoding/binary, and a name is its length and bytes.
//
// The table has a count, and then each type as a kind byte (see plan.go) and its parts, which refer to types
// by index. Type 0 is the value's. An array has a length and an element type, a pointer or slice an element
// type, a type of As the type that it is stored as, and a map or a sync.Map a key and an element type. A struct has a count, and each field's name and type, by rising
// name. A count follows, with the name and index of each type that an interface holds.
//
// The values of As are a count, and for each the index of its type and what it is stored as. Each comes after those that it leads to.
//
// A value is stored by its kind:
//
//   - A bool or a uint8 is a byte. Another integer is a varint, zigzag if it is signed.
//   - A float is little-endian IEEE 754, with one NaN. A complex number is two float64.
//   - A string is twice its length, and its bytes. Those of 32 bytes or more are numbered, and repeated as 2n+1.
//   - An array or a struct is its parts, or a 0 if it has none, like a mutex.
//   - A pointer or a slice is 0 for nil; 1 for all of a new block; 2, a new block and a place; or 3+n and a place
//     in block n. A slice adds its length and its spare capacity, and a pointer to an array is a slice.
//   - A map is 0 for nil; 1 and a count; or 3+n. A sync.Map is a count.
//   - A value of As is 0 for a zero one, or 1 plus its index.
//   - An interface is 0 for nil, or 1 plus the index of a name, and the value.
//   - An asset is 0 for nil, or 1 and its name as a string.
//   - A time, a big number, a generator or an address of netip is a length, and its own bytes (see standard.go and time.go).
//
// A block is elements that lie together in memory, with all that overlap them, spare capacity included. A place is an
// element's index, a count, and that number of indexes of fields or array elements inside it. After a 2, a block is its type, its
// count of elements, and a count of pieces, each of which is a place and a length. Only the pieces have contents.
//
// Blocks and maps are numbered together as they are met. Their contents, and structs and arrays inside interfaces, follow the
// value that has first led to them, in that order. A map's entries go by their keys' bytes. The checksum is the walk in sum.go.
//
// Version 1 has no values of As, not even their count, and no spare capacity. Its blocks have no pieces, and all of each has contents.

// Users keep these bytes. A change to what they mean
// needs a new version, and the old ones must still be read.
const (
	magic   = "gograph"
	version = 2

	// A pointer, slice or map starts with one of these numbers.
	refNil       = 0
	refNew       = 1 // It leads to the whole of a block or a map that has not been met.
	refInsideNew = 2 // It leads to a part of a block that has not been met.
	refKnown     = 3 // From here on, it is this plus the index of a block or a map that has been met.

	longString = 32 // A string of this length or more is stored once.
)
