// Package group is the vocabulary that sentinels and data servers share.
//
// A group is one master and its replicas. The sentinels agree on a [Record]
// for each, through Raft. They see a node as an [Observation], act on it with
// a [Step], and tell a picket node its part with an [Order], which the node
// answers with a [Status] inside its INFO reply.
//
// Records and orders are stored and sent as JSON. Field names and the names of
// enumerated values are therefore part of the stored format.
package group
