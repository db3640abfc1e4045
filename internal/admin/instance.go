package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
)

// Instance says how to reach a running lb. Each keeps one in a file that only
// its user can read, which is how the commands find it.
type Instance struct {
	PID     int    `json:"pid"`
	Address string `json:"address"`
	// Token is the one that the process made; a configured token is never written.
	Token string `json:"token,omitempty"`
	// Health is the URL of lb's own health, unless that is turned off.
	Health string `json:"health,omitempty"`
	About  string `json:"about,omitempty"`
}

// DashboardURL carries the token in its fragment, which browsers send nowhere.
func (i Instance) DashboardURL() string {
	if i.Token == "" {
		return "http://" + i.Address + "/"
	}
	return "http://" + i.Address + "/#token=" + i.Token
}

func (s *Server) instance(now *settings) Instance {
	i := Instance{PID: os.Getpid(), Address: reachable(now.adminAddress), Token: s.token, About: s.About}
	if now.health.Enabled {
		i.Health = "http://" + reachable(now.healthAddress) + now.health.Path
	}
	return i
}

// reachable is the address at which this machine reaches a socket.
func reachable(address netip.AddrPort) string {
	if address.Addr().IsUnspecified() {
		return fmt.Sprint("127.0.0.1:", address.Port())
	}
	return address.String()
}

func (s *Server) announce(before, now *settings) {
	i := s.instance(now)
	if before != nil && s.instance(before) == i {
		return
	}
	s.withdraw()
	var err error
	if s.instanceFile, err = i.write(); err != nil {
		s.Log.Warn().Err(err).Msg("the admin token cannot be saved, so commands will not find this lb; set LB_RUNTIME_DIR to a writable directory")
	}
	s.Log.Info().Msgf("dashboard, API and metrics at http://%s/", i.Address)
}

func (s *Server) withdraw() {
	if s.instanceFile != "" {
		_ = os.Remove(s.instanceFile) // the next command removes a file that is left behind
		s.instanceFile = ""           // the name may be a successor's from now on
	}
}

// runtimeDirs are the places for instance files, the best first. A service's user often has no home.
func runtimeDirs() []string {
	if dir := os.Getenv("LB_RUNTIME_DIR"); dir != "" {
		return []string{dir}
	}
	var dirs []string
	if cache, err := os.UserCacheDir(); err == nil {
		dirs = append(dirs, filepath.Join(cache, "lb"))
	}
	// Anyone can make a directory of this name, and plant files in it.
	temporary := filepath.Join(os.TempDir(), fmt.Sprint("lb-", os.Getuid()))
	_ = os.Mkdir(temporary, 0o700)
	if info, err := os.Lstat(temporary); err == nil && info.IsDir() && isPrivate(info) {
		dirs = append(dirs, temporary)
	}
	return dirs
}

// An address has one owner at a time, so a file left by a killed lb is
// replaced by its successor's instead of piling up.
func (i Instance) fileName() string {
	return "instance-" + strings.NewReplacer(":", "_", "[", "", "]", "").Replace(i.Address) + ".json"
}

func (i Instance) write() (path string, err error) {
	err = errors.New("this user has neither a home nor a temporary directory")
	for _, dir := range runtimeDirs() {
		if path, err = i.writeIn(dir); err == nil {
			break
		}
	}
	return path, err
}

func (i Instance) writeIn(dir string) (path string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// A fresh file is private whatever lay there before, and no reader sees half of it.
	file, err := os.CreateTemp(dir, "new-")
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, i.fileName())
	if err = errors.Join(json.NewEncoder(file).Encode(i), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return path, nil
}

// savedInstances returns the instances that this user has started, by file. Some may have been killed.
func savedInstances() map[string]Instance {
	saved := map[string]Instance{}
	for _, dir := range runtimeDirs() {
		files := os.DirFS(dir)
		names, _ := fs.Glob(files, "instance-*.json")
		for _, name := range names {
			var i Instance
			if text, err := fs.ReadFile(files, name); err == nil && json.Unmarshal(text, &i) == nil {
				saved[filepath.Join(dir, name)] = i
			}
		}
	}
	return saved
}
