package pages

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// An ownListener closes each connection that does not come from this account.
type ownListener struct{ net.Listener }

func (l ownListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || isOwn(conn) {
			return conn, err
		}
		_ = conn.Close()
	}
}

// isOwn looks for the other end in the kernel's tables of sockets. One that is closed already has no inode there, and no owner.
func isOwn(conn net.Conn) bool {
	from, to := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	// A table is read in parts, and a row can be missed while others come and go.
	for range 3 {
		// An IPv6 socket can connect to an IPv4 address too.
		for table, form := range map[string]func(net.IP) net.IP{"tcp": net.IP.To4, "tcp6": net.IP.To16} {
			if row := findSocket(table, tableForm(form(from.IP), from.Port)+" "+tableForm(form(to.IP), to.Port)); row != nil {
				return row[7] == strconv.Itoa(os.Getuid()) && row[9] != "0"
			}
		}
	}
	return false
}

func findSocket(table, ends string) (row []string) {
	file, err := os.Open("/proc/self/net/" + table)
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if row = strings.Fields(lines.Text()); len(row) > 9 && row[1]+" "+row[2] == ends {
			return row
		}
	}
	return nil
}

// tableForm writes an address as those tables do: each four bytes as one of the machine's numbers.
func tableForm(ip net.IP, port int) (text string) {
	for ; len(ip) >= 4; ip = ip[4:] {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(ip))
	}
	return fmt.Sprintf("%s:%04X", text, port)
}
