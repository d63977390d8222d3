package sandbox

import (
	"slices"
	"strconv"

	"github.com/yuin/gopher-lua/ast"
)

// isOpen reports whether an expression may have any number of values.
func isOpen(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// single cuts an expression to one value.
func single(e ast.Expr) {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
}

func helperCall(where ast.Expr, name string, args ...ast.Expr) *ast.FuncCallExpr {
	single(args[len(args)-1])
	return at(where, &ast.FuncCallExpr{Func: at(where, &ast.IdentExpr{Value: name}), Args: args, AdjustRet: true})
}

func (r *rewriter) exprs(list []ast.Expr) {
	for i, e := range list {
		list[i] = r.expr(e)
	}
}

func (r *rewriter) expr(expr ast.Expr) ast.Expr {
	r.descend(expr)
	defer func() { r.depth-- }()
	switch e := expr.(type) {
	case *ast.NumberExpr:
		f, ok := ParseNumber(e.Value)
		if !ok {
			panic(syntaxError{e.Line(), "malformed number near '" + e.Value + "'"})
		}
		e.Value = strconv.FormatFloat(f, 'g', -1, 64)
		r.constant(e.Value)
	case *ast.StringExpr:
		r.constant(e.Value)
	case *ast.IdentExpr:
		if !slices.Contains(r.locals, e.Value) {
			r.constant(e.Value)
		}
	case *ast.Comma3Expr:
		r.fn.usesDots = true
	case *ast.AttrGetExpr:
		if e.Object, e.Key = r.expr(e.Object), r.expr(e.Key); maybeSparse(e.Key) {
			return r.lookUp(e)
		}
	case *ast.TableExpr:
		return r.constructor(e)
	case *ast.FuncCallExpr:
		if e.Func != nil {
			e.Func = r.expr(e.Func)
		} else {
			e.Receiver = r.expr(e.Receiver)
			r.constant(e.Method)
		}
		r.exprs(e.Args)
	case *ast.FunctionExpr:
		r.function(e)
	case *ast.StringConcatOpExpr:
		return r.concatenation(e)
	case *ast.LogicalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.RelationalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.ArithmeticOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
		r.constant(strconv.Itoa(r.work)) // it may be folded into a new one
	case *ast.UnaryMinusOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryNotOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryLenOpExpr:
		e.Expr = r.expr(e.Expr)
	}
	return expr
}

// lookUp returns t[k] for a key that may be sparse. The helper costs several times
// as much as the instruction, so where a second look has no effect, it only follows
// one that has found nothing.
func (r *rewriter) lookUp(e *ast.AttrGetExpr) ast.Expr {
	call := helperCall(e, getHelper, e.Object, e.Key)
	if !r.plain || !isRepeatable(e.Object) || !isRepeatable(e.Key) {
		return call
	}
	return at(e, &ast.LogicalOpExpr{Operator: "or", Lhs: e, Rhs: call})
}

// isRepeatable reports whether e, in a plain chunk, only reads variables and fields.
func isRepeatable(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.IdentExpr, *ast.NumberExpr, *ast.StringExpr:
		return true
	case *ast.AttrGetExpr:
		return isRepeatable(e.Object) && isRepeatable(e.Key)
	case *ast.ArithmeticOpExpr:
		return isRepeatable(e.Lhs) && isRepeatable(e.Rhs)
	case *ast.UnaryLenOpExpr:
		return isRepeatable(e.Expr)
	}
	return false
}

func maybeSparse(key ast.Expr) bool {
	switch key := key.(type) {
	case *ast.StringExpr:
		return false
	case *ast.NumberExpr:
		f, _ := ParseNumber(key.Value)
		return f > alwaysDense
	}
	return true
}

// The compiler sets a constructor's items in batches. It miscounts if a field or
// a call's results follow a full batch, or if there are very many.
const (
	itemBatch  = 50
	maxBatches = 511
)

// constructor gives keys to the items that the compiler would miscount.
func (r *rewriter) constructor(e *ast.TableExpr) ast.Expr {
	last := len(e.Fields) - 1
	open := last >= 0 && e.Fields[last].Key == nil && isOpen(e.Fields[last].Value)
	plain := !open && last < itemBatch*maxBatches && !slices.ContainsFunc(e.Fields, func(f *ast.Field) bool { return f.Key != nil })
	items, unsettled := 0, false
	var rest []ast.Expr // the place and the call of the last items
	for i, field := range e.Fields {
		if field.Value = r.expr(field.Value); !open || i < last {
			single(field.Value)
		}
		if field.Key == nil {
			if items++; plain || items < itemBatch {
				continue
			}
			field.Key = at(e, &ast.NumberExpr{Value: strconv.Itoa(items)})
		}
		if field.Key = r.expr(field.Key); open && i == last {
			e.Fields, rest, unsettled = e.Fields[:last], []ast.Expr{field.Key, field.Value}, true
		} else if maybeSparse(field.Key) {
			field.Key, unsettled = helperCall(field.Key, keyHelper, field.Key), true
		}
	}
	if !unsettled {
		return e
	}
	call := helperCall(e, settleHelper, e)
	call.Args = append(call.Args, rest...)
	return call
}

func (r *rewriter) function(e *ast.FunctionExpr) {
	outer, variables := r.fn, slices.Clip(e.ParList.Names)
	r.fn = functionFacts{constants: map[string]struct{}{}}
	if e.ParList.HasVargs {
		variables = append(variables, "arg")
	}
	r.block(e.Stmts, variables...)
	r.fn = outer
}

func (r *rewriter) concatenation(e *ast.StringConcatOpExpr) ast.Expr {
	var operands []ast.Expr
	for link, more := e, true; more; {
		operands = append(operands, link.Lhs)
		rest := link.Rhs
		if link, more = rest.(*ast.StringConcatOpExpr); !more {
			operands = append(operands, rest)
		}
	}
	r.exprs(operands)
	return helperCall(e, concatHelper, operands...)
}
