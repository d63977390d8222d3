package acl

import "strings"

// foreignNames holds the commands and categories of Redis 8 and Valkey 9, each
// between spaces.
var foreignNames = " " + strings.Join(strings.Fields(`
	@admin @array @bitmap @blocking @bloom @cms @connection @cuckoo @dangerous @fast @geo @hash @hyperloglog @json
	@keyspace @list @pubsub @read @scripting @search @set @slow @sortedset @stream @string @tdigest @timeseries @topk
	@transaction @write acl acl|cat acl|deluser acl|dryrun acl|genpass acl|getuser acl|help acl|list acl|load acl|log
	acl|save acl|setuser acl|users acl|whoami append arcount ardel ardelrange arget argetrange argrep arinfo arinsert
	arlastitems arlen armget armset arnext arop arring arscan arseek arset asking auth bgrewriteaof bgsave bitcount
	bitfield bitfield_ro bitop bitpos blmove blmpop blpop brpop brpoplpush bzmpop bzpopmax bzpopmin client client|caching
	client|capa client|getname client|getredir client|help client|id client|import-source client|info client|kill
	client|list client|no-evict client|no-touch client|pause client|reply client|setinfo client|setname client|tracking
	client|trackinginfo client|unblock client|unpause cluster clusterscan cluster|addslots cluster|addslotsrange
	cluster|bumpepoch cluster|cancelslotmigrations cluster|count-failure-reports cluster|countkeysinslot cluster|delslots
	cluster|delslotsrange cluster|failover cluster|flushslot cluster|flushslots cluster|forget cluster|getkeysinslot
	cluster|getslotmigrations cluster|help cluster|info cluster|keyslot cluster|links cluster|meet cluster|migrateslots
	cluster|migration cluster|myid cluster|myshardid cluster|nodes cluster|replicas cluster|replicate cluster|reset
	cluster|saveconfig cluster|set-config-epoch cluster|setslot cluster|shards cluster|slaves cluster|slot-stats
	cluster|slots cluster|syncslots command commandlog commandlog|get commandlog|help commandlog|len commandlog|reset
	command|count command|docs command|getkeys command|getkeysandflags command|help command|info command|list config
	config|get config|help config|resetstat config|rewrite config|set copy dbsize debug decr decrby del delex delifeq
	digest discard dump echo eval eval_ro evalsha evalsha_ro exec exists expire expireat expiretime failover fcall
	fcall_ro flushall flushdb function function|delete function|dump function|flush function|help function|kill
	function|list function|load function|restore function|stats geoadd geodist geohash geopos georadius georadius_ro
	georadiusbymember georadiusbymember_ro geosearch geosearchstore get getbit getdel getex getrange getset hdel hello
	hexists hexpire hexpireat hexpiretime hget hgetall hgetdel hgetex hincrby hincrbyfloat hkeys hlen hmget hmset hotkeys
	hotkeys|get hotkeys|help hotkeys|reset hotkeys|start hotkeys|stop hpersist hpexpire hpexpireat hpexpiretime hpttl
	hrandfield hscan hset hsetex hsetnx hstrlen httl hvals incr incrby incrbyfloat increx info keys lastsave latency
	latency|doctor latency|graph latency|help latency|histogram latency|history latency|latest latency|reset lcs lindex
	linsert llen lmove lmpop lolwut lpop lpos lpush lpushx lrange lrem lset ltrim memory memory|doctor memory|help
	memory|malloc-stats memory|purge memory|stats memory|usage mget migrate module module|help module|list module|load
	module|loadex module|unload monitor move mset msetex msetnx multi object object|encoding object|freq object|help
	object|idletime object|refcount persist pexpire pexpireat pexpiretime pfadd pfcount pfdebug pfmerge pfselftest ping
	psetex psubscribe psync pttl publish pubsub pubsub|channels pubsub|help pubsub|numpat pubsub|numsub
	pubsub|shardchannels pubsub|shardnumsub punsubscribe quit randomkey readonly readwrite rename renamenx replconf
	replicaof reset restore restore-asking role rpop rpoplpush rpush rpushx sadd save scan scard script script|debug
	script|exists script|flush script|help script|kill script|load script|show sdiff sdiffstore select sentinel
	sentinel|ckquorum sentinel|config sentinel|debug sentinel|failover sentinel|flushconfig
	sentinel|get-master-addr-by-name sentinel|get-primary-addr-by-name sentinel|help sentinel|info-cache
	sentinel|is-master-down-by-addr sentinel|is-primary-down-by-addr sentinel|master sentinel|masters sentinel|monitor
	sentinel|myid sentinel|pending-scripts sentinel|primaries sentinel|primary sentinel|remove sentinel|replicas
	sentinel|reset sentinel|sentinels sentinel|set sentinel|simulate-failure sentinel|slaves set setbit setex setnx
	setrange shutdown sinter sintercard sinterstore sismember slaveof slowlog slowlog|get slowlog|help slowlog|len
	slowlog|reset smembers smismember smove sort sort_ro spop spublish srandmember srem sscan ssubscribe strlen subscribe
	substr sunion sunionstore sunsubscribe swapdb sync time touch trimslots ttl type unlink unsubscribe unwatch vadd
	vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim wait waitaof watch xack xackdel
	xadd xautoclaim xcfgset xclaim xdel xdelex xgroup xgroup|create xgroup|createconsumer xgroup|delconsumer
	xgroup|destroy xgroup|help xgroup|setid xidmprecord xinfo xinfo|consumers xinfo|groups xinfo|help xinfo|stream xlen
	xnack xpending xrange xread xreadgroup xrevrange xsetid xtrim zadd zcard zcount zdiff zdiffstore zincrby zinter
	zintercard zinterstore zlexcount zmpop zmscore zpopmax zpopmin zrandmember zrange zrangebylex zrangebyscore
	zrangestore zrank zrem zremrangebylex zremrangebyrank zremrangebyscore zrevrange zrevrangebylex zrevrangebyscore
	zrevrank zscan zscore zunion zunionstore`), " ") + " "
