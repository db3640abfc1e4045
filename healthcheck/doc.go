// Package healthcheck probes backends and says which are fit for traffic.
//
// One [Prober] runs every probe of a process. [Prober.Watch] adds a [Target],
// which reports each result through a callback and keeps a short history.
//
// What a result means and when the next probe is due are decided by a state
// machine that takes the time as an argument and does no I/O:
//
//   - A new target is [Starting] until rise probes in a row pass. They follow one another at once.
//   - Fall failures in a row take it [Down]; rise passes in a row bring it [Up] again.
//   - A closed port is retried quickly for a while, and for as long as requests wait for it.
//   - A startup check, if there is one, must pass first, and again after every sign of a restart.
//   - A probe that was spoiled by this process's own lag or lack of descriptors counts for nothing.
//
// The package opens connections only through the [Dial] it is given, and writes no log.
package healthcheck
