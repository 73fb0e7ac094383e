package syscalls

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestTheTableHasTheCallsThatXSysKnows(t *testing.T) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, goarch := range []string{"amd64", "arm64"} {
		source, err := os.ReadFile(strings.TrimSpace(string(dir)) + "/zsysnum_linux_" + goarch + ".go")
		known := regexp.MustCompile(`SYS_(\w+)\s+= (\d+)`).FindAllStringSubmatch(string(source), -1)
		if len(known) < 300 {
			t.Fatalf("%s: %d calls, %v", goarch, len(known), err)
		}
		calls := numbered(architectures[goarch])
		for _, match := range known {
			name := strings.ToLower(match[1])
			number, _ := strconv.Atoi(match[2])
			if name == "arch_specific_syscall" { // the start of a range, not a call
				continue
			}
			if c := calls[number]; c.Kind == Unknown || c.Name != name {
				t.Errorf("%s: call %d is %s, and the table has %q", goarch, number, name, c.Name)
			}
			calls[number] = Call{}
		}
		for number, c := range calls {
			if c.Kind != Unknown {
				t.Errorf("%s: the table has %s as call %d, and x/sys has none", goarch, c.Name, number)
			}
		}
	}
}
