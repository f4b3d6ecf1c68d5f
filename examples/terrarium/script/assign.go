package script

import (
	"fmt"
	"reflect"

	"github.com/yuin/gopher-lua/ast"
)

// mendAssignments rewrites each assignment to several places in a syntax tree. gopher-lua
// stores into a local before it has read the other values, so "a, b = b, a" would go wrong.
func mendAssignments(node reflect.Value) {
	switch node.Kind() {
	case reflect.Pointer, reflect.Interface:
		mendAssignments(node.Elem())
	case reflect.Struct:
		for i := range node.NumField() {
			mendAssignments(node.Field(i))
		}
	case reflect.Slice:
		for i := range node.Len() {
			mendAssignments(node.Index(i))
			if a, ok := node.Index(i).Interface().(*ast.AssignStmt); ok && max(len(a.Lhs), len(a.Rhs)) > 1 {
				node.Index(i).Set(reflect.ValueOf(oneByOne(a)))
			}
		}
	}
}

// oneByOne returns a block that puts all that an assignment reads into new locals, and then assigns.
func oneByOne(a *ast.AssignStmt) *ast.DoBlockStmt {
	block := at(a, &ast.DoBlockStmt{})
	locals := func(count int, values ...ast.Expr) (names []ast.Expr) {
		declaration := at(a, &ast.LocalAssignStmt{Exprs: values})
		for i := range count {
			name := fmt.Sprintf("(value %d.%d)", len(block.Stmts), i) // no script can spell it
			declaration.Names, names = append(declaration.Names, name), append(names, at(a, &ast.IdentExpr{Value: name}))
		}
		block.Stmts = append(block.Stmts, declaration)
		return names
	}
	for _, place := range a.Lhs {
		if field, ok := place.(*ast.AttrGetExpr); ok {
			parts := locals(2, field.Object, field.Key)
			field.Object, field.Key = parts[0], parts[1]
		}
	}
	values := locals(len(a.Lhs), a.Rhs...)
	for i := len(values) - 1; i >= 0; i-- { // as Lua 5.1 does
		block.Stmts = append(block.Stmts, at(a, &ast.AssignStmt{Lhs: a.Lhs[i : i+1], Rhs: values[i : i+1]}))
	}
	return block
}

func at[N ast.PositionHolder](place ast.PositionHolder, node N) N {
	node.SetLine(place.Line())
	node.SetLastLine(place.LastLine())
	return node
}
