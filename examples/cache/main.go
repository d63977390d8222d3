// Cache is an example of a cache-aside client, on go-redis alone, that serves
// nothing stale.
//
// Under asynchronous replication a failover may forget the DEL that followed an
// update, and the old value then comes back until its TTL ends. A group of picket
// servers forgets no DEL that it has acknowledged.
//
// Start "picket demo", and run this with the sentinels that it prints:
//
//	go run ./examples/cache -sentinels HOST:PORT,HOST:PORT,HOST:PORT
//
// Then kill the master. Each read still gives the latest value.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// memory stands for a real database.
type memory struct {
	mu     sync.Mutex
	values map[string]string
}

func (m *memory) Read(_ context.Context, key string) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key], nil
}

func (m *memory) Write(_ context.Context, key, value string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[key] = value
	return nil
}

func main() {
	sentinels := flag.String("sentinels", "127.0.0.1:26379", "the sentinels' addresses, with commas between them")
	name := flag.String("master", "mymaster", "the name of the group")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: *name, SentinelAddrs: strings.Split(*sentinels, ","), MaxRetries: -1, ContextTimeoutEnabled: true,
	})
	defer client.Close()

	const key, readsPerWrite = "example:price", 3
	cache := Cache{Client: client, Database: &memory{values: map[string]string{}}, TTL: time.Hour}
	for price := 1; ctx.Err() == nil; price++ {
		if err := cache.Set(ctx, key, strconv.Itoa(price)); err != nil {
			log.Print(err)
			continue
		}
		for range readsPerWrite {
			value, cached, err := cache.Get(ctx, key)
			log.Printf("wrote %d, read %s (cached: %t, error: %v)", price, value, cached, err)
			time.Sleep(300 * time.Millisecond)
		}
	}
}
