// Package health stands for your own code. It reads sysfs, and knows nothing of madlab.
package health

import (
	"os"
	"path/filepath"
	"strings"
)

const class = "/sys/class/infiniband"

// DownAdapters names this host's adapters whose first port is not Active.
func DownAdapters() ([]string, error) {
	adapters, err := os.ReadDir(class)
	if err != nil {
		return nil, err
	}
	var down []string
	for _, adapter := range adapters {
		state, err := os.ReadFile(filepath.Join(class, adapter.Name(), "ports/1/state"))
		if err != nil {
			return nil, err
		}
		if !strings.Contains(string(state), "ACTIVE") {
			down = append(down, adapter.Name())
		}
	}
	return down, nil
}
