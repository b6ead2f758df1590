// These tests run on a host of a lab:
//
//	go test -v -exec 'madlab exec --generate rail:4,8 --on node0002 --'

package health

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// madlab runs a command on the lab that the test is in.
func madlab(t *testing.T, arguments ...string) {
	t.Helper()
	if os.Getenv("MADLAB_SOCKET") == "" {
		t.Fatal("this test needs a lab; run it with go test -v -exec 'madlab exec ... --'")
	}
	if output, err := exec.Command("madlab", arguments...).CombinedOutput(); err != nil {
		t.Fatalf("madlab %v: %v\n%s", arguments, err, output)
	}
}

func expectDown(t *testing.T, want string) {
	t.Helper()
	down, err := DownAdapters()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(down, " "); got != want {
		t.Fatalf("the adapters that are down are %q, want %q", got, want)
	}
}

func TestAnAdapterIsDownWhileItsCableIsPulled(t *testing.T) {
	madlab(t, "link", "down", "node0002 mlx5_5")
	expectDown(t, "mlx5_5")

	madlab(t, "link", "up", "node0002 mlx5_5")
	expectDown(t, "")
}
