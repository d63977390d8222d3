package engine

// readOnly serves READONLY and READWRITE.
func readOnly(on bool) handler {
	return inCluster(func(c *Client, _ [][]byte) {
		c.readsReplica = on
		c.out.OK()
	})
}

// inCluster refuses a command outside cluster mode.
func inCluster(h handler) handler {
	return func(c *Client, args [][]byte) {
		if c.e.cluster == nil {
			c.out.Error(noClusterError)
		} else {
			h(c, args)
		}
	}
}
