package resp

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// parseAll feeds input to a parser step bytes at a time, each time from a new
// address, and returns the requests and the error that ended them.
func parseAll(p Parser, input []byte, step int) (requests []string, err error) {
	var buf []byte
	for piece := range slices.Chunk(input, step) {
		buf = slices.Concat(buf, piece)
		for {
			args, n, err := p.Parse(nil, buf)
			if err != nil {
				return requests, err
			}
			if n == 0 {
				break
			}
			requests, buf = append(requests, fmt.Sprintf("%q", args)), buf[n:]
		}
	}
	return requests, nil
}

var parserCases = []struct{ input, want, err string }{
	{"*2\r\n$3\r\nGET\r\n$0\r\n\r\n", `["GET" ""]`, ""},
	{"*1\r\n$4\r\na\r\nb\r\nPING\n", `["a\r\nb"] ["PING"]`, ""},
	{"*0\r\n*-1\r\n\r\n", "[] [] []", ""},
	{`set  k"a b" "\x41\n\q" 'it\'s \n' ""` + "\r\n", `["set" "ka b" "A\nq" "it's \\n" ""]`, ""},
	{"*2147483647\r\n$536870912\r\nabc", "", ""},
	{"*2147483648\r\n", "", "invalid multibulk length"},
	{"*01\r\n", "", "invalid multibulk length"},
	{"*" + strings.Repeat("9", 30), "", "invalid multibulk length"},
	{"*1\r\n$536870913\r\n", "", "invalid bulk length"},
	{"*1\r\n$-1\r\n", "", "invalid bulk length"},
	{"PING\n*1\r\n:1\r\n", `["PING"]`, "expected '$', got ':'"},
	{"*1\r\n$1\r\nabc\r\n", "", "invalid CRLF in request"},
	{"get \"a\"b\n", "", "unbalanced quotes in request"},
	{"get 'a\n", "", "unbalanced quotes in request"},
}

func TestParser(t *testing.T) {
	for _, c := range parserCases {
		for _, step := range []int{1, 3, len(c.input)} {
			got, err := parseAll(Parser{}, []byte(c.input), step)
			var want error
			if c.err != "" {
				want = ProtocolError(c.err)
			}
			if strings.Join(got, " ") != c.want || fmt.Sprint(err) != fmt.Sprint(want) {
				t.Errorf("%q in steps of %d: got %s, %v; want %s, %v", c.input, step, got, err, c.want, want)
			}
		}
	}
}

func TestParserLimits(t *testing.T) {
	for _, c := range []struct {
		parser      Parser
		input, want string
	}{
		{Parser{}, strings.Repeat("a", MaxInline+1), "too big inline request"},
		{Parser{MaxBulk: 3}, "*1\r\n$4\r\n", "invalid bulk length"},
		{Parser{Guest: true}, "*11\r\n", "unauthenticated multibulk length"},
		{Parser{Guest: true}, "*1\r\n$16385\r\n", "unauthenticated bulk length"},
	} {
		if _, err := parseAll(c.parser, []byte(c.input), 4096); err == nil || !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("%.20q: got %v, want %s", c.input, err, c.want)
		}
	}
}

// A parser that looked again at what it has checked would see the damage.
func TestUnfinishedRequestIsNotRescanned(t *testing.T) {
	var p Parser
	buf := []byte("*3\r\n$1\r\na\r\n")
	if _, n, err := p.Parse(nil, buf); n != 0 || err != nil {
		t.Fatal(n, err)
	}
	copy(buf[4:], "???????")
	if _, n, err := p.Parse(nil, append(buf, "$1\r\nb\r\n"...)); n != 0 || err != nil {
		t.Fatal(n, err)
	}
}

func TestParserDoesNotAllocate(t *testing.T) {
	args := make([][]byte, 0, 4)
	for _, input := range []string{"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", "GET k\r\n", "*2000000000\r\n$500000000\r\nx"} {
		buf := []byte(input)
		if n := testing.AllocsPerRun(10, func() { _, _, _ = new(Parser).Parse(args, buf) }); n != 0 {
			t.Errorf("%q: %v allocations", input, n)
		}
	}
}

func FuzzParser(f *testing.F) {
	for _, c := range parserCases {
		f.Add([]byte(c.input), uint8(1))
	}
	f.Fuzz(func(t *testing.T, input []byte, step uint8) {
		whole, wholeErr := parseAll(Parser{}, input, len(input)+1)
		pieces, piecesErr := parseAll(Parser{}, input, int(step)+1)
		if !slices.Equal(whole, pieces) || fmt.Sprint(wholeErr) != fmt.Sprint(piecesErr) {
			t.Fatalf("whole: %s, %v; in pieces: %s, %v", whole, wholeErr, pieces, piecesErr)
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("plain", "")
	f.Add("a b\"'\\\r\n", "\x00\xff")
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, encoded := range [][]byte{AppendCommand(nil, a, b), []byte(Quote(a) + " " + Quote(b) + "\r\n")} {
			if len(encoded) > MaxInline {
				continue
			}
			args, err := NewReader(bytes.NewReader(encoded), 0).ReadCommand()
			if err != nil || len(args) != 2 || string(args[0]) != a || string(args[1]) != b {
				t.Fatalf("%q read as %q, %v", encoded, args, err)
			}
		}
	})
}

func FuzzParseInt(f *testing.F) {
	for _, s := range []string{"0", "-0", "+1", "01", "", "-", "1 ", "9223372036854775808", "-9223372036854775809", "18446744073709551617"} {
		f.Add(s)
	}
	f.Add(strconv.Itoa(math.MaxInt64))
	f.Add(strconv.Itoa(math.MinInt64))
	f.Fuzz(func(t *testing.T, s string) {
		want, err := strconv.ParseInt(s, 10, 64)
		valid := err == nil && strconv.FormatInt(want, 10) == s
		if got, ok := ParseInt([]byte(s)); ok != valid || (ok && got != want) {
			t.Fatalf("ParseInt(%q) = %d, %v", s, got, ok)
		}
	})
}

func TestShortLengthAgreesWithParseLength(t *testing.T) {
	const alphabet = "\x00\t\n\v\f\r\x0e-/0159:\xff"
	short := 0
	for i := range len(alphabet) * len(alphabet) * len(alphabet) * len(alphabet) {
		buf := []byte{'$'}
		for ; len(buf) < 5; i /= len(alphabet) {
			buf = append(buf, alphabet[i%len(alphabet)])
		}
		buf = append(buf, "abc"...)
		if n, next := shortLength(buf, '$'); next != 0 {
			short++
			if want, wantNext := parseLength(buf, 1); n != want || next != wantNext {
				t.Errorf("%q: got %d, %d; want %d, %d", buf, n, next, want, wantNext)
			}
		}
		if _, next := shortLength(buf, '*'); next != 0 {
			t.Errorf("%q passed for an array", buf)
		}
	}
	if want := 4*len(alphabet) + 3*4; short != want {
		t.Errorf("%d lengths were short, want %d", short, want)
	}
}

func TestRoomForArgumentsChangesNoResult(t *testing.T) {
	const request = "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$12\r\nhello\r\nworld\r\n*1\r\n$4\r\n"
	for at := range len(request) {
		for _, c := range []byte("\r\n$*-019x") {
			damaged := []byte(request)
			damaged[at] = c
			for _, buf := range [][]byte{damaged, damaged[:at+1]} {
				var cramped, roomy Parser
				want := fmt.Sprint(cramped.Parse(nil, buf))
				if got := fmt.Sprint(roomy.Parse(make([][]byte, 0, 8), buf)); got != want || roomy != cramped {
					t.Errorf("%q: got %s, %+v; want %s, %+v", buf, got, roomy, want, cramped)
				}
			}
		}
	}
}

func TestCommandSize(t *testing.T) {
	var args [][]byte
	for _, size := range []int{0, 1, 9, 10, 99, 100, 999, 1000, 9999, 10000, 123456} {
		args = append(args, make([]byte, size))
		if got, want := CommandSize(args), len(AppendCommand(nil, args...)); got != want {
			t.Errorf("with an argument of %d bytes: got %d, want %d", size, got, want)
		}
	}
}
