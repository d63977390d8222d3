// Package conf reads configuration in the language of redis.conf, for the
// server and the sentinel alike.
//
// [Read] turns a command line into a [Source]: the ordered lines of the file,
// its includes and the flags. A program describes its settings as a [Table] of
// directives bound to the fields of its own struct, which embeds [Common]:
//
//	func (c *Config) table() conf.Table {
//		return slices.Concat(conf.Table{
//			{Name: "replica-priority", Alias: "slave-priority", Value: conf.Int(&c.Priority, 0, math.MaxInt32)},
//		}, c.Common.Table())
//	}
//
// The same table serves start-up ([Table.Apply], then [Common.Check]), CONFIG
// GET ([Table.Get]), CONFIG SET ([Table.Set]) and CONFIG REWRITE
// ([Table.Rewrite]). To set several values or none, set them on a copy of the
// struct: values replace their slices and never edit them.
//
// No error of this package repeats an argument that could be a secret.
package conf
