package history

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

func write(value int64, call, ret time.Duration, o Outcome) Op {
	return Op{Write: true, Value: value, Call: call, Return: ret, Outcome: o}
}

func read(value int64, call, ret time.Duration) Op {
	return Op{Value: value, Call: call, Return: ret, Outcome: Acknowledged}
}

func TestRegister(t *testing.T) {
	first, second := write(1, 0, 10, Acknowledged), write(2, 20, 30, Acknowledged)
	unanswered := write(2, 20, 30, Unknown)
	for _, tc := range []struct {
		name  string
		ops   []Op
		want  Verdict
		stale int
	}{
		{"nothing", nil, Linearizable, 0},
		{"in order", []Op{first, read(1, 11, 12), second, read(2, 31, 32)}, Linearizable, 0},
		{"either value during a write", []Op{first, second, read(1, 21, 22), read(2, 23, 24)}, Linearizable, 0},
		{"slow read", []Op{first, second, read(1, 15, 99)}, Linearizable, 0},
		{"failed read", []Op{first, {Call: 11, Return: 12, Outcome: Unknown}}, Linearizable, 0},
		{"unanswered write never runs", []Op{first, unanswered, read(1, 40, 41)}, Linearizable, 0},
		{"unanswered write runs late", []Op{first, unanswered, write(3, 40, 41, Acknowledged), read(3, 42, 43), read(2, 50, 51)}, Linearizable, 0},
		{"replaced value", []Op{first, second, read(1, 31, 32), read(1, 33, 34)}, NotLinearizable, 2},
		{"emptied", []Op{first, read(0, 11, 12)}, NotLinearizable, 1},
		{"back in time during a write", []Op{first, second, read(2, 21, 22), read(1, 23, 24)}, NotLinearizable, 0},
		{"unanswered write seen, then undone", []Op{first, unanswered, read(2, 40, 41), read(1, 42, 43)}, NotLinearizable, 0},
		{"read before it was written", []Op{first, read(2, 11, 12), unanswered}, NotLinearizable, 0},
		{"refused write is read", []Op{write(1, 0, 10, Refused), read(1, 11, 12)}, NotLinearizable, 0},
		{"value from nowhere", []Op{first, read(7, 11, 12)}, NotLinearizable, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := Check(tc.ops, time.Minute); got != tc.want {
				t.Errorf("verdict %q, want %q", got, tc.want)
			}
			if got := StaleReads(tc.ops); len(got) != tc.stale {
				t.Errorf("stale reads %v, want %d", got, tc.stale)
			}
		})
	}
}

// The plain treatment of an unanswered write is to leave it open for ever.
func TestShortcutAgreesWithOpenWrites(t *testing.T) {
	verdicts := map[Verdict]int{}
	for seed := range uint64(3000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var ops []Op
		var plain []porcupine.Operation
		for i := range int64(7) {
			call := time.Duration(rng.IntN(40))
			op := write(i+1, call, call+time.Duration(rng.IntN(15)), Outcome(rng.IntN(2)))
			if i >= 4 {
				op = read(rng.Int64N(5), op.Call, op.Return)
			}
			ops = append(ops, op)
			if op.Outcome == Unknown {
				op.Return = math.MaxInt64
			}
			plain = append(plain, porcupine.Operation{Input: op, Call: int64(op.Call), Return: int64(op.Return)})
		}
		got, want := Check(ops, time.Minute), porcupine.CheckOperations(registerModel, plain)
		if (got == Linearizable) != want {
			t.Fatalf("seed %d: verdict %q, but linearizable is %v: %+v", seed, got, want, ops)
		}
		if want && len(StaleReads(ops)) > 0 {
			t.Fatalf("seed %d: a stale read in a linearizable history: %+v", seed, ops)
		}
		verdicts[got]++
	}
	if verdicts[Linearizable] == 0 || verdicts[NotLinearizable] == 0 {
		t.Fatalf("the histories are all of one kind: %v", verdicts)
	}
}

func TestTimeoutIsNotSuccess(t *testing.T) {
	// To refute this, the checker has to try every subset of the writes.
	ops := []Op{read(99, 20, 30)}
	for i := range int64(60) {
		ops = append(ops, write(i+1, 0, 10, Acknowledged))
	}
	if got := Check(ops, 10*time.Millisecond); got != Undecided {
		t.Fatalf("verdict %q, want %q", got, Undecided)
	}
}

func TestWorstVerdictWins(t *testing.T) {
	order := []Verdict{Linearizable, Undecided, NotLinearizable}
	for i, v := range order {
		for j, w := range order {
			if got := v.And(w); got != order[max(i, j)] {
				t.Errorf("%q and %q give %q", v, w, got)
			}
		}
	}
}

func TestJournal(t *testing.T) {
	for value, want := range map[string]Findings{
		"0 3 ":     {},
		"0 3 1 ":   {},
		"0 1 ":     {Lost: []int{3}},
		"":         {Lost: []int{0, 3}},
		"0 2 3 ":   {Phantoms: 1},
		"0 1 1 3 ": {Phantoms: 1},
		"0 3 4 ":   {Phantoms: 1},
		"0 -1 x ":  {Lost: []int{3}, Phantoms: 1},
	} {
		var j Journal
		for _, o := range []Outcome{Acknowledged, Unknown, Refused, Acknowledged} {
			j.Record(o)
		}
		if got := j.Audit(value); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: found %+v, want %+v", value, got, want)
		}
		if again := j.Audit(value); !reflect.DeepEqual(again, Findings{}) {
			t.Errorf("%q: reported twice: %+v", value, again)
		}
	}
}

func TestJournalFindsALaterLoss(t *testing.T) {
	var j Journal
	value := j.Next()
	j.Record(Acknowledged)
	if got := j.Audit(value); len(got.Lost) != 0 {
		t.Fatalf("lost %v at first", got.Lost)
	}
	if got := j.Audit(""); len(got.Lost) != 1 {
		t.Fatalf("lost %v, want one write", got.Lost)
	}
}
