// Package netio runs connections on event loops, one per core.
//
// Nothing here blocks. A Task's handler does what it can with its connections
// and returns; the loop calls it again when one of them changes, when its
// deadline comes, or when any goroutine wakes it. A call may be spurious, so a
// handler looks at its own state each time. A waiting task therefore costs its
// struct and nothing more: buffers are borrowed from the loop while they hold bytes.
//
// There are two implementations. On Linux a loop polls sockets with epoll. The
// portable one gives each net.Conn two goroutines that feed a pipe in memory.
// Protocol code cannot tell them apart.
//
// A Loop, and the tasks, connections and buffers on it, may be touched only
// from that loop, except where a method says otherwise.
package netio
