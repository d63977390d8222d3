package sandbox

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/yuin/gopher-lua/ast"
)

const (
	// maxDepth bounds the nesting of a chunk's syntax, and so the compiler's stack.
	maxDepth = 1000
	// maxLocals bounds the variables in scope, which are searched one by one.
	maxLocals = 1000
	// maxCompileWork bounds the steps that gopher-lua's compiler takes beyond one
	// for each node. It finds each constant by a linear search.
	maxCompileWork = 100e6
)

const (
	tooDeep    = "chunk has too many syntax levels"
	tooComplex = "function or expression too complex"
)

type syntaxError struct {
	line    int
	problem string
}

// rewriter replaces these forms with calls of the helpers in operators.go:
//
//	a .. b            checks the size first, and formats numbers as C does
//	t[k] = v, g = v   honours frozen tables, and keeps sparse keys out of the slice
//	t[k], {[k] = v}   finds and places those keys
//	for i = a, b      accepts strings
//
// It also steers around the forms that gopher-lua compiles wrongly. It panics with
// a syntaxError.
type rewriter struct {
	locals []string
	depth  int
	work   int
	fn     functionFacts
	// plain says that the chunk meets no metatable of a script's making.
	plain bool
}

type functionFacts struct {
	constants map[string]struct{}
	usesDots  bool
}

// rewrite returns a chunk as a function.
func rewrite(chunk []ast.Stmt, plain bool) *ast.FunctionExpr {
	r := rewriter{fn: functionFacts{constants: map[string]struct{}{}}, plain: plain}
	body := r.block(chunk)
	// A function that takes ... without using it builds a table at each call.
	return &ast.FunctionExpr{ParList: &ast.ParList{HasVargs: r.fn.usesDots}, Stmts: body}
}

func at[N ast.PositionHolder](where ast.PositionHolder, node N) N {
	node.SetLine(where.Line())
	node.SetLastLine(where.LastLine())
	return node
}

func (r *rewriter) descend(node ast.PositionHolder) {
	switch r.depth++; {
	case r.depth > maxDepth:
		panic(syntaxError{node.Line(), tooDeep})
	case len(r.locals) > maxLocals:
		panic(syntaxError{node.Line(), "too many local variables"})
	case r.work > maxCompileWork:
		panic(syntaxError{node.Line(), tooComplex})
	}
	r.work += r.depth
}

func (r *rewriter) constant(text string) {
	r.fn.constants[text] = struct{}{}
	r.work += len(r.fn.constants)
}

// block rewrites statements in a scope that begins with the given variables.
func (r *rewriter) block(stmts []ast.Stmt, variables ...string) []ast.Stmt {
	outer := len(r.locals)
	r.locals = append(r.locals, variables...)
	r.statements(stmts)
	r.locals = r.locals[:outer]
	return stmts
}

func (r *rewriter) statements(stmts []ast.Stmt) {
	for i, s := range stmts {
		r.descend(s)
		stmts[i] = r.statement(s)
		r.depth--
	}
}

func (r *rewriter) statement(stmt ast.Stmt) ast.Stmt {
	switch s := stmt.(type) {
	case *ast.AssignStmt:
		return r.assignment(s)
	case *ast.LocalAssignStmt:
		r.declaration(s)
	case *ast.FuncDefStmt:
		target := s.Name.Func
		if target == nil {
			target = at(s, &ast.AttrGetExpr{Object: s.Name.Receiver, Key: at(s, &ast.StringExpr{Value: s.Name.Method})})
			s.Func.ParList.Names = slices.Insert(s.Func.ParList.Names, 0, "self")
		}
		return r.assignment(at(s, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{s.Func}}))
	case *ast.FuncCallStmt:
		s.Expr = r.expr(s.Expr)
	case *ast.ReturnStmt:
		r.exprs(s.Exprs)
	case *ast.DoBlockStmt:
		r.block(s.Stmts)
	case *ast.IfStmt:
		s.Condition, s.Then, s.Else = r.expr(s.Condition), r.block(s.Then), r.block(s.Else)
	case *ast.WhileStmt:
		s.Condition, s.Stmts = r.expr(s.Condition), r.block(s.Stmts)
		if startsWithConstant(s.Condition) {
			exit := at(s, &ast.IfStmt{Condition: s.Condition, Else: []ast.Stmt{at(s, &ast.BreakStmt{})}})
			s.Condition, s.Stmts = at(s, &ast.TrueExpr{}), slices.Insert(s.Stmts, 0, landing(s), ast.Stmt(exit))
		}
	case *ast.RepeatStmt:
		outer := len(r.locals)
		r.statements(s.Stmts)
		s.Condition, r.locals = r.expr(s.Condition), r.locals[:outer]
		s.Stmts = slices.Insert(s.Stmts, 0, landing(s))
	case *ast.NumberForStmt:
		s.Init, s.Limit, s.Step = r.bound(s.Init, "initial value"), r.bound(s.Limit, "limit"), r.bound(s.Step, "step")
		r.block(s.Stmts, s.Name)
	case *ast.GenericForStmt:
		return r.iteration(s)
	case *ast.BreakStmt:
	default:
		panic(syntaxError{s.Line(), "Lua 5.1 has no goto"})
	}
	return stmt
}

// iteration evaluates the iterator's three values into variables first, unless they
// come from a call by name. The compiler would leave missing ones as they were, drop
// those of a later call, and overwrite the result of a call that the first begins with.
func (r *rewriter) iteration(s *ast.GenericForStmt) ast.Stmt {
	r.exprs(s.Exprs)
	r.block(s.Stmts, s.Names...)
	if call, ok := s.Exprs[0].(*ast.FuncCallExpr); ok && len(s.Exprs) == 1 && isOpen(call) && isRepeatable(cmp.Or(call.Func, call.Receiver)) {
		return s
	}
	values := at(s, &ast.LocalAssignStmt{Names: []string{"(iterator)", "(state)", "(control)"}, Exprs: s.Exprs})
	s.Exprs = nil
	for _, name := range values.Names {
		s.Exprs = append(s.Exprs, at(s, &ast.IdentExpr{Value: name}))
	}
	return at(s, &ast.DoBlockStmt{Stmts: []ast.Stmt{values, s}})
}

// landing is an instruction without effect. The compiler misdirects a jump back to
// another jump, which is what a constant condition at the top of a loop becomes.
func landing(where ast.Stmt) ast.Stmt {
	return at(where, &ast.DoBlockStmt{Stmts: []ast.Stmt{at(where, &ast.LocalAssignStmt{Names: []string{"(landing)"}})}})
}

func startsWithConstant(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.LogicalOpExpr:
		return startsWithConstant(e.Lhs)
	case *ast.UnaryNotOpExpr:
		return startsWithConstant(e.Expr)
	}
	_, constant := e.(ast.ConstExpr)
	return constant
}

// declaration keeps "local f = function" from seeing itself. The parser tells it
// from "local function f" only by giving that a last line, and the compiler takes
// both for the latter unless there is a second value.
func (r *rewriter) declaration(s *ast.LocalAssignStmt) {
	if s.LastLine() != 0 {
		r.locals = append(r.locals, s.Names...)
		r.exprs(s.Exprs)
		return
	}
	r.exprs(s.Exprs)
	r.locals = append(r.locals, s.Names...)
	if len(s.Exprs) == 1 {
		if _, ok := s.Exprs[0].(*ast.FunctionExpr); ok {
			s.Exprs = append(s.Exprs, at(s, &ast.NilExpr{}))
		}
	}
}

// assignment evaluates all operands into variables before it assigns any, if
// there are several. It does so for "v = a and b" too, where the compiler may leave
// v as it was.
func (r *rewriter) assignment(s *ast.AssignStmt) ast.Stmt {
	r.exprs(s.Rhs)
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			field.Object, field.Key = r.expr(field.Object), r.expr(field.Key)
		}
	}
	_, toVariable := s.Lhs[0].(*ast.IdentExpr)
	_, logical := s.Rhs[0].(*ast.LogicalOpExpr)
	if len(s.Lhs) == 1 && len(s.Rhs) == 1 && (!toVariable || !logical) {
		return r.store(s.Lhs[0], s.Rhs[0])
	}
	operands := at(s, &ast.LocalAssignStmt{})
	variable := func() ast.Expr {
		operands.Names = append(operands.Names, "("+strconv.Itoa(len(operands.Names))+")")
		return at(s, &ast.IdentExpr{Value: operands.Names[len(operands.Names)-1]})
	}
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			operands.Exprs = append(operands.Exprs, field.Object, field.Key)
			field.Object, field.Key = variable(), variable()
		}
	}
	operands.Exprs = append(operands.Exprs, s.Rhs...)
	var stores []ast.Stmt
	for _, target := range s.Lhs {
		stores = append(stores, r.store(target, variable()))
	}
	if len(operands.Names) > maxLocals {
		panic(syntaxError{s.Line(), "too many variables in an assignment"})
	}
	stores = append(stores, operands)
	slices.Reverse(stores)
	return at(s, &ast.DoBlockStmt{Stmts: stores})
}

func (r *rewriter) store(target, value ast.Expr) ast.Stmt {
	if field, ok := target.(*ast.AttrGetExpr); ok {
		return at(target, &ast.FuncCallStmt{Expr: helperCall(target, setHelper, field.Object, field.Key, value)})
	}
	name := target.(*ast.IdentExpr).Value
	if slices.Contains(r.locals, name) {
		// A call that is cut to one value, and assigned to the last parameter, would
		// be made in that parameter's register, over the variables after it.
		if call, ok := value.(*ast.FuncCallExpr); ok {
			call.AdjustRet = false
		}
		return at(target, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{value}})
	}
	r.constant(name)
	return at(target, &ast.FuncCallStmt{Expr: helperCall(target, setGlobalHelper, at(target, &ast.StringExpr{Value: name}), value)})
}

func (r *rewriter) bound(e ast.Expr, role string) ast.Expr {
	if e == nil {
		return nil
	}
	switch e = r.expr(e); e.(type) {
	case *ast.NumberExpr, *ast.UnaryLenOpExpr, *ast.UnaryMinusOpExpr, *ast.ArithmeticOpExpr:
		return e
	}
	return helperCall(e, boundHelper, at(e, &ast.StringExpr{Value: role}), e)
}
