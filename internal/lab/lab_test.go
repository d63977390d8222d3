package lab_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The lab's verdicts mean something only if it finds a loss where there is one.
func TestFindsTheWritesThatStockSentinelLoses(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	spec := labtest.Redis(t).Spec()
	spec.Password = `it's "secret"`
	spec.FailoverTimeout = 2 * time.Second
	spec.Servers[2].Config = []string{"replica-priority 0"}
	l := labtest.Start(t, spec)
	old, lagging := l.Servers[0], l.Servers[1]

	w := l.StartWriter(ctx, lab.WriterOptions{Timeout: time.Second})
	defer w.Stop()
	must(t, w.WaitAcks(ctx, 10))
	must(t, lagging.Lag(ctx))
	must(t, w.WaitAcks(ctx, 25))
	if lost, err := w.Lost(ctx, old); err != nil || len(lost) > 0 {
		t.Fatalf("the master lacks %d writes before any fault (%v)", len(lost), err)
	}
	killed := time.Now()
	old.Kill()
	must(t, lagging.CatchUp(ctx))
	_, err := l.Events.Wait(ctx, killed, "+switch-master")
	must(t, err)
	must(t, w.WaitAcks(ctx, 10))
	w.Stop()

	lost, err := w.Lost(ctx, lagging)
	must(t, err)
	if len(lost) < 25 {
		t.Errorf("found %d lost writes, want at least the 25 that the replica missed", len(lost))
	}
	if gap := w.Gap(killed); gap < l.Spec().DownAfter/2 {
		t.Errorf("a gap of %v is too short for a failover at down-after %v", gap, l.Spec().DownAfter)
	}
}

func TestProcessLifecycle(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	p := labtest.Server(t, labtest.Valkey(t))
	must(t, p.Do(ctx, "SET", "k", "v").Err())
	must(t, p.Do(ctx, "SAVE").Err())

	p.Freeze()
	short, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	if p.Do(short, "PING").Err() == nil {
		t.Error("a frozen process answered")
	}
	p.Thaw()
	must(t, p.Do(ctx, "PING").Err())

	keys := func(want int64) {
		t.Helper()
		must(t, lab.Wait(ctx, "the keys", func(ctx context.Context) error {
			if n, err := p.Do(ctx, "DBSIZE").Int64(); err != nil || n != want {
				return errors.Join(fmt.Errorf("there are %d, want %d", n, want), err)
			}
			return nil
		}))
	}
	must(t, p.Terminate(ctx))
	must(t, p.Start(ctx))
	keys(1)
	must(t, p.RestartWiped(ctx))
	keys(0)
}

func TestStartNamesAProcessThatExits(t *testing.T) {
	t.Parallel()
	_, err := lab.Start(t.Context(), lab.Spec{Servers: lab.Nodes(1, lab.Command{"sh", "-c", "echo no such directive; exit 3"})})
	if !errors.Is(err, lab.ErrExited) || !strings.Contains(err.Error(), "no such directive") || !strings.Contains(err.Error(), "exit status 3") {
		t.Fatalf("got %v", err)
	}
}

func TestWaitExplainsItsTimeout(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	obstacle := errors.New("still raining")
	err := lab.Wait(ctx, "sunshine", func(context.Context) error { return obstacle })
	if !errors.Is(err, obstacle) || !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "sunshine") {
		t.Fatalf("got %v", err)
	}
}

// The test binary runs itself as the owner of a lab, and is killed.
func TestNothingOutlivesAKilledOwner(t *testing.T) {
	const ownerVariable = "PICKET_LAB_TEST_OWNER"
	redis := labtest.Redis(t)
	if os.Getenv(ownerVariable) != "" {
		l := labtest.Start(t, lab.Spec{Servers: lab.Nodes(1, redis.Server)})
		l.Servers[0].Freeze()
		fmt.Println(l.Servers[0].Addr, l.Dir())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), ownerVariable+"=1")
	_, err := owner.StdinPipe()
	must(t, err)
	out, err := owner.StdoutPipe()
	must(t, err)
	must(t, owner.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	addr, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	_, err = os.Stat(dir)
	must(t, err)

	must(t, owner.Process.Kill())
	_ = owner.Wait()
	must(t, lab.Wait(t.Context(), "the clean-up", func(context.Context) error {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return errors.Join(errors.New("the server still listens"), conn.Close())
		}
		if _, err := os.Stat(dir); err == nil {
			return errors.New("the directory is still there")
		}
		return nil
	}))
}
