package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// MaxSource bounds a chunk, since compiling cannot be interrupted.
const MaxSource = 1 << 20

// Compile returns a chunk as a function whose globals are env. Errors give the
// chunk that name. Only chunks that it loads itself may pass it their tables.
func (vm *VM) Compile(source, name string, env *lua.LTable) (*lua.LFunction, error) {
	return vm.compile(source, name, env, isPlain(source))
}

// isPlain reports whether a source names none of the ways to setmetatable, and is so
// short that no limit of the compiler minds a few more instructions.
func isPlain(source string) bool {
	const longest = 16 << 10
	ways := []string{"setmetatable", "getfenv", "load", "_G"}
	return len(source) <= longest && !slices.ContainsFunc(ways, func(name string) bool { return strings.Contains(source, name) })
}

func (vm *VM) compile(source, name string, env *lua.LTable, plain bool) (fn *lua.LFunction, err error) {
	if len(source) > MaxSource {
		return nil, fmt.Errorf("%s: the source is longer than %d bytes", name, MaxSource)
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case syntaxError:
			err = fmt.Errorf("%s:%d: %s", name, cause.line, cause.problem)
		default:
			err = fmt.Errorf("%s: cannot be compiled: %v", name, cause)
		}
	}()
	checkNesting(source)
	chunk, err := parse.Parse(strings.NewReader(source), name)
	if err != nil {
		return nil, compileError(err, source, name)
	}
	// The chunk is compiled as a function within the scope of the helpers.
	scope := &ast.LocalAssignStmt{}
	for _, h := range helpers {
		scope.Names = append(scope.Names, h.name)
	}
	outer, err := lua.Compile([]ast.Stmt{scope, &ast.ReturnStmt{Exprs: []ast.Expr{rewrite(chunk, plain)}}}, name)
	if err != nil {
		return nil, compileError(err, source, name)
	}
	proto := outer.FunctionPrototypes[0]
	checkSizes(proto)
	fn = &lua.LFunction{Env: env, Proto: proto}
	for _, upvalue := range proto.DbgUpvalues {
		for i, h := range helpers {
			if h.name == upvalue {
				fn.Upvalues = append(fn.Upvalues, vm.root.NewClosure(nil, vm.helpers[i]).Upvalues[0])
			}
		}
	}
	return fn, nil
}

// checkSizes panics with a syntaxError if a jump or a count may have overflowed
// its field, which the compiler does not always notice.
func checkSizes(proto *lua.FunctionProto) {
	const maxInstructions, maxUpvalues = 1<<17 - 1, 255
	if len(proto.Code) > maxInstructions || len(proto.DbgUpvalues) > maxUpvalues {
		panic(syntaxError{proto.LineDefined, tooComplex})
	}
	for _, inner := range proto.FunctionPrototypes {
		checkSizes(inner)
	}
}

func compileError(err error, source, name string) error {
	if e := (*lua.CompileError)(nil); errors.As(err, &e) {
		return fmt.Errorf("%s:%d: %s", name, e.Line, e.Message)
	}
	e := (*parse.Error)(nil)
	if !errors.As(err, &e) {
		return fmt.Errorf("%s: %w", name, err)
	}
	if e.Pos.Line == parse.EOF {
		return fmt.Errorf("%s:%d: %s near '<eof>'", name, 1+strings.Count(source, "\n"), e.Message)
	}
	return fmt.Errorf("%s:%d: %s near '%.80s'", name, e.Pos.Line, e.Message, e.Token)
}

// checkNesting panics with a syntaxError if the parser would need a great stack,
// on which each byte of such a source takes hundreds. It overestimates, so its
// limit is well beyond maxDepth.
func checkNesting(source string) {
	const limit = 20 * maxDepth
	if len(source) < limit {
		return
	}
	var (
		lexer parse.Lexer
		outer []int // the depth before each open bracket or block
		depth int
	)
	for scanner := parse.NewScanner(strings.NewReader(source), ""); ; {
		token, err := scanner.Scan(&lexer)
		if err != nil || token.Type == parse.EOF {
			return
		}
		switch last := len(outer) - 1; token.Type {
		case '(', '{', '[', parse.TDo, parse.TIf, parse.TFunction, parse.TRepeat:
			outer, depth = append(outer, depth), depth+1
		case ')', '}', ']', parse.TEnd, parse.TUntil:
			if last >= 0 {
				outer, depth = outer[:last], outer[last]
			}
		case '-', '#', '^', parse.TNot, parse.T2Comma:
			depth++
		case ',', '=':
			if depth = 0; last >= 0 {
				depth = outer[last] + 1
			}
		}
		if depth > limit {
			panic(syntaxError{token.Pos.Line, tooDeep})
		}
	}
}
