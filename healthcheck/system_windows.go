package healthcheck

import "os/exec"

func isolate(*exec.Cmd) {}
