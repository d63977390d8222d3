package differential

import (
	"fmt"
	"strconv"

	"github.com/picket-ha/picket/internal/resp"
)

var bitFamily = family{
	name: "bits",
	forms: lines(`
setbit <key> <at> <bit>
setbit <key> <at> <bit>
getbit <key> <at>
set <key> <bytes>
get <key>
del <key>
bitcount <key>
bitcount <key> <edge> <edge> <unit>...
bitpos <key> <bit>
bitpos <key> <bit> <edge>
bitpos <key> <bit> <edge> <edge> <unit>...
bitop <op> <key> <key> <key>...
bitop not <key> <key>
bitfield <key> <field> <field>...
bitfield <key> <field> <field>...
bitfield_ro <key> <read>...
bitfield_ro <key> <field>
pfadd <sketch> <element>...
pfadd <sketch> <dozen> <dozen>...
pfadd <sketch> <dozen> <dozen>...
pfcount <sketch>
pfcount <sketch> <sketch>...
pfmerge <sketch> <sketch>...
get <sketch>
pfdebug <inspect> <sketch>
<reset>`),
	pools: map[string]string{
		"key":     "a,b,c,a,b,c,a,b,c,z",
		"at":      "<near>,<near>,<near>,<near>,<near>,<near>,40000,-1,4294967296,x,#1",
		"bit":     "0,1,0,1,0,1,0,1,2,-1,x",
		"bytes":   "<text>,,\xff\xff\xff,\x00\x00\x00,12345,\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xf0,<long>",
		"edge":    "<near>,0,0,1,2,7,-1,-1,-2,-9,-100,-200,9223372036854775807,-9223372036854775808,x",
		"unit":    "bit,BYTE,bit,word",
		"op":      "and,OR,xor,and,or,XOR,not,nand",
		"field":   "<read>,set <type> <place> <amount>,incrby <type> <place> <amount>,overflow <mode> incrby <type> <place> <amount> set <type> <place> <amount>",
		"read":    "get <type> <place>",
		"type":    "<width>,<width>,<width>,<width>,<width>,<width>,i64,u63,u1,i1,u8,i8,<width>,<width>,<badtype>",
		"badtype": "u64,i0,i65,U8,x,",
		"place":   "0,0,0,3,7,8,#0,#1,#3,<near>,<near>,<near>,<near>,<near>,<near>,<at>",
		"amount":  "0,1,-1,100,-100,255,65536,<near>,4611686018427387904,-4611686018427387904,9223372036854775807,<near>,<near>,<int>",
		// With FAIL, Redis may lengthen a value and not tell its replicas.
		"mode":    "wrap,SAT,sat,fail set u1 400 1,sat,wrap,never",
		"sketch":  "h,i,j,h,i,j,h,i,j,h,i,j,a,z",
		"dozen":   "<element> <element> <element> <element> <element> <element> <element> <element> <element> <element> <element> <element>",
		"inspect": "encoding,decode,decode,nosuch",
		"reset":   "del <sketch>,del <sketch>,zadd z 1 m,zadd z 1 m,<corrupt>,<corrupt>,pexpireat <sketch> 5000000000000",
		"corrupt": "set a HYLL,set a HYLL\x00---\x00\x00\x00\x00\x00\x00\x00\x80,set a HYLL\x02---\x00\x00\x00\x00\x00\x00\x00\x80\x7f\xff",
	},
	invent: map[string]func(*generator) string{
		"near":    func(g *generator) string { return strconv.Itoa(g.IntN(130)) },
		"width":   func(g *generator) string { return fmt.Sprint("iu"[g.IntN(2):][:1], 1+g.IntN(63)) },
		"element": func(g *generator) string { return fmt.Sprintf("%0*d", g.IntN(20), g.IntN(2000)) },
	},
	settings: []string{"hll-sparse-max-bytes 200", "hll-sparse-max-bytes 3000"},
	agree: func(args []string, got, want resp.Value) bool {
		// Valkey takes a start without an end. Of a bad end and a bad unit, the peers name different ones.
		return args[0] == "bitcount" && got.Text == "ERR syntax error" && (len(args) == 3 || len(args) == 5 && args[3] == "x" && want.Err() != nil)
	},
}
