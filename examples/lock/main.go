// Lock is an example of a lock on go-redis alone: SET NX PX takes it, and two
// scripts renew and release it.
//
// Under asynchronous replication such a lock can be granted twice, since a
// failover may forget the SET. A group of picket servers forgets no write that it
// has acknowledged, so one key in one group is enough.
//
// Start "picket demo", and run several of these with the sentinels that it prints:
//
//	go run ./examples/lock -sentinels HOST:PORT,HOST:PORT,HOST:PORT
//
// Then kill the master. They go on taking turns.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

func main() {
	sentinels := flag.String("sentinels", "127.0.0.1:26379", "the sentinels' addresses, with commas between them")
	name := flag.String("master", "mymaster", "the name of the group")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: *name, SentinelAddrs: strings.Split(*sentinels, ","), ContextTimeoutEnabled: true,
	})
	defer client.Close()

	lock := Lock{Client: client, Key: "example:lock", TTL: 10 * time.Second}
	for pause(ctx, 100*time.Millisecond) {
		err := lock.Do(ctx, func(ctx context.Context) error {
			log.Print("holding the lock")
			pause(ctx, time.Second)
			log.Print("letting it go")
			return nil
		})
		if err != nil {
			log.Print(err)
		}
	}
}
