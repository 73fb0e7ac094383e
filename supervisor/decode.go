package supervisor

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/supervisor/internal/query"
	"ksupervise/supervisor/internal/sockets"
	"ksupervise/syscalls"
)

// Stage 1, decode: copy all that a call points to out of the tracee, once. Later
// stages use only the copy. An error is the errno that the kernel would give.

// A request is a call with its operands in our own memory. Which fields are set depends on the operation.
type request struct {
	call
	flags                 int
	operand, otherOperand operand

	mode    uint32 // of a new file, with its type, or for chmod
	text    string // a symbolic link's text, or an attribute's name
	data    []byte // an attribute's value, or a DNS query
	times   []unix.Timespec
	address sockets.Address
	query   *query.Request
}

// An operand is a file as the program named it. The zero operand names nothing.
type operand struct {
	lookUp lookUp
	dir    int // the tracee's descriptor, or unix.AT_FDCWD
	given  string
}

// lookUp says how an operand is to be resolved.
type lookUp int

const (
	nothing        lookUp = iota
	followLink            // the file, after a last symbolic link
	keepLink              // the last link itself, unless a slash comes after it
	entry                 // a name in its directory, to be made or removed
	entryAfterLink        // likewise, but where a last link leads
	openFile              // dir is the file, and must not be an O_PATH descriptor
)

func followUnless(keep bool) lookUp {
	if keep {
		return keepLink
	}
	return followLink
}

// memory is the tracee's.
type memory interface {
	Read(address uint64, into []byte) error
	ReadString(address uint64) (string, error)
}

func decode(c call, m memory) (r request, err error) {
	r = request{call: c}
	if c.Class == syscalls.Unknown || c.Class == syscalls.Forbidden || c.Operation == syscalls.NotJudged || !c.Applies(&c.args) {
		return r, nil
	}
	if c.Flags != syscalls.None {
		r.flags = c.int(c.Flags)
	}
	switch c.Class {
	case syscalls.Open:
		err = r.decodeOpen(m)
	case syscalls.Look, syscalls.Watch, syscalls.Exec:
		err = r.decodeLook(m)
	case syscalls.Create, syscalls.Remove:
		err = r.decodeName(m)
	case syscalls.Rename, syscalls.Link:
		err = r.decodeMove(m)
	case syscalls.Alter:
		err = r.decodeAlteration(m)
	case syscalls.Connect, syscalls.Bind:
		err = r.decodeSocketAddress(m)
	case syscalls.Send:
		r.decodeDestination(m)
	case syscalls.Control:
		err = r.decodeQuery(m)
	}
	return r, err
}

// readOperand reads a path. Where it may be empty, it then means the descriptor itself.
func (r *request) readOperand(m memory, where syscalls.Operand, how lookUp, mayBeEmpty bool) (o operand, err error) {
	o = operand{lookUp: how, dir: unix.AT_FDCWD}
	if where.Dir != syscalls.None {
		o.dir = r.int(where.Dir)
	}
	if o.given, err = m.ReadString(r.args[where.Name]); err == nil && o.given == "" && !mayBeEmpty {
		err = unix.ENOENT
	}
	return o, err
}

func (r *request) has(flags int) bool { return r.flags&flags == flags }

func (r *request) decodeOpen(m memory) (err error) {
	if r.Flags == syscalls.None { // creat
		r.flags, r.mode = unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, uint32(r.args[r.Value])
	} else {
		r.mode = uint32(r.args[r.Value+1])
	}
	if r.has(unix.O_PATH) { // the kernel ignores the other flags
		r.flags &= unix.O_PATH | unix.O_NOFOLLOW
	}
	if r.has(unix.O_CREAT | unix.O_DIRECTORY) {
		return unix.EINVAL
	}
	how := followUnless(r.has(unix.O_NOFOLLOW))
	if r.has(unix.O_CREAT) {
		if how = entryAfterLink; r.has(unix.O_EXCL) || r.has(unix.O_NOFOLLOW) {
			how = entry
		}
	}
	r.operand, err = r.readOperand(m, r.Path, how, false)
	return err
}

func (r *request) decodeLook(m memory) (err error) {
	if r.Path.Name == syscalls.None { // fchdir, to a directory that it has already
		return nil
	}
	mayBeEmpty := r.has(unix.AT_EMPTY_PATH) || r.Operation == syscalls.ReadLink && r.Path.Dir != syscalls.None
	onlyLooks := r.Class != syscalls.Exec
	if mayBeEmpty && onlyLooks && r.args[r.Path.Name] == 0 {
		return nil
	}
	keep := r.NoFollow || r.has(unix.AT_SYMLINK_NOFOLLOW) || r.Operation == syscalls.WatchFile && r.args[r.Value]&unix.IN_DONT_FOLLOW != 0
	if r.operand, err = r.readOperand(m, r.Path, followUnless(keep), mayBeEmpty); r.operand.given == "" && onlyLooks {
		r.operand = operand{} // like fstat, it asks about a descriptor that it has already
	}
	return err
}

func (r *request) decodeName(m memory) (err error) {
	switch r.Operation {
	case syscalls.MakeDirectory:
		r.mode = unix.S_IFDIR | uint32(r.args[r.Value])&0o7777
	case syscalls.MakeNode:
		if r.mode = uint32(uint16(r.args[r.Value])); r.mode&unix.S_IFMT == 0 {
			r.mode |= unix.S_IFREG
		}
	case syscalls.MakeSymlink:
		r.mode = unix.S_IFLNK
		if r.text, err = m.ReadString(r.args[0]); err == nil && r.text == "" {
			err = unix.ENOENT
		}
	case syscalls.RemoveDirectory:
		r.flags = unix.AT_REMOVEDIR
	}
	if r.flags&^unix.AT_REMOVEDIR != 0 {
		return unix.EINVAL
	}
	if err == nil {
		r.operand, err = r.readOperand(m, r.Path, entry, false)
	}
	return err
}

func (r *request) decodeMove(m memory) (err error) {
	switch {
	case r.Operation == syscalls.LinkFile && r.flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) == 0:
		r.operand, err = r.readOperand(m, r.Path, followUnless(!r.has(unix.AT_SYMLINK_FOLLOW)), r.has(unix.AT_EMPTY_PATH))
	case r.Operation == syscalls.RenameFile && (r.flags == 0 || r.flags == unix.RENAME_NOREPLACE || r.flags == unix.RENAME_EXCHANGE):
		r.operand, err = r.readOperand(m, r.Path, entry, false)
	default: // RENAME_WHITEOUT too, which would make a device
		return unix.EINVAL
	}
	if err == nil {
		r.otherOperand, err = r.readOperand(m, r.Other, entry, false)
	}
	return err
}

func (r *request) decodeAlteration(m memory) (err error) {
	if r.flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	value, setsTimes := r.args[r.Value:], false
	switch r.Operation {
	case syscalls.Truncate:
		if int64(value[0]) < 0 {
			err = unix.EINVAL
		}
	case syscalls.SetMode:
		r.mode = uint32(value[0]) & 0o7777
	case syscalls.SetTimesInSeconds, syscalls.SetTimesInMicroseconds, syscalls.SetTimesInNanoseconds:
		setsTimes, err = true, r.decodeTimes(m, value[0])
	case syscalls.SetAttribute, syscalls.RemoveAttribute:
		err = r.decodeAttribute(m, value)
	}
	switch {
	case err != nil:
	case r.Path.Name == syscalls.None:
		r.operand = operand{lookUp: openFile, dir: r.int(r.Path.Dir)}
	case setsTimes && r.Path.Dir != syscalls.None && r.args[r.Path.Name] == 0 && r.int(r.Path.Dir) != unix.AT_FDCWD: // futimens
		r.operand = operand{lookUp: openFile, dir: r.int(r.Path.Dir)}
	default:
		r.operand, err = r.readOperand(m, r.Path, followUnless(r.NoFollow || r.has(unix.AT_SYMLINK_NOFOLLOW)), r.has(unix.AT_EMPTY_PATH))
	}
	return err
}

// decodeTimes reads a pair of times in the form that the call has them. No pair means now.
func (r *request) decodeTimes(m memory, address uint64) error {
	if address == 0 {
		return nil
	}
	raw := make([]byte, 32)
	word := func(i int) int64 { return int64(binary.NativeEndian.Uint64(raw[8*i:])) }
	if r.Operation == syscalls.SetTimesInSeconds {
		err := m.Read(address, raw[:16])
		r.times = []unix.Timespec{{Sec: word(0)}, {Sec: word(1)}}
		return err
	}
	if err := m.Read(address, raw); err != nil {
		return err
	}
	unit := int64(1)
	if r.Operation == syscalls.SetTimesInMicroseconds {
		if unit = 1000; uint64(word(1)) >= 1e6 || uint64(word(3)) >= 1e6 {
			return unix.EINVAL
		}
	}
	r.times = []unix.Timespec{{Sec: word(0), Nsec: word(1) * unit}, {Sec: word(2), Nsec: word(3) * unit}}
	return nil
}

// maxAttributeValue is the kernel's limit on the size of an extended attribute.
const maxAttributeValue = 64 << 10

// decodeAttribute takes the arguments name, value, size and flags.
func (r *request) decodeAttribute(m memory, args []uint64) (err error) {
	if r.text, err = m.ReadString(args[0]); errors.Is(err, unix.ENAMETOOLONG) {
		return unix.ERANGE
	}
	if err != nil || r.Operation == syscalls.RemoveAttribute {
		return err
	}
	if args[2] > maxAttributeValue {
		return unix.E2BIG
	}
	r.data = make([]byte, args[2])
	return m.Read(args[1], r.data)
}

func readAddress(m memory, pointer uint64, length int) (sockets.Address, error) {
	if length < 2 || length > 128 {
		return nil, unix.EINVAL
	}
	a := make(sockets.Address, length)
	if err := m.Read(pointer, a); err != nil {
		return nil, err
	}
	return a, nil
}

// decodeSocketAddress serves connect and bind. The path of a Unix socket is a file operand too.
func (r *request) decodeSocketAddress(m memory) (err error) {
	if r.address, err = readAddress(m, r.args[1], r.int(2)); err != nil || r.address.Path() == "" {
		return err
	}
	r.operand = operand{lookUp: followLink, dir: unix.AT_FDCWD, given: r.address.Path()}
	if r.Operation == syscalls.BindSocket {
		r.operand.lookUp, r.mode = entry, unix.S_IFSOCK
	}
	return nil
}

// decodeDestination reads the address of a send, or of the first of several. Most sends have none.
func (r *request) decodeDestination(m memory) {
	pointer, length := r.args[r.Value], r.int(r.Value+1)
	if r.Operation == syscalls.SendMessage {
		var header [12]byte // msg_name and msg_namelen
		if m.Read(pointer, header[:]) != nil {
			return
		}
		pointer, length = binary.NativeEndian.Uint64(header[:]), int(binary.NativeEndian.Uint32(header[8:]))
	}
	r.address, _ = readAddress(m, pointer, length)
	if r.Operation == syscalls.SendTo && r.address != nil && decide.IsResolver(r.address.Inet()) {
		const longestQuery = 512
		r.data = make([]byte, min(r.args[2], longestQuery))
		_ = m.Read(r.args[1], r.data) // it only serves to name the host
	}
}

// decodeQuery reads a question from package inside. It is the tracee's, and is trusted with nothing.
func (r *request) decodeQuery(m memory) error {
	if r.Operation != syscalls.ControlProcess || r.int(0) != query.Option {
		return nil
	}
	if r.args[2] > query.MaxRequest {
		return unix.E2BIG
	}
	text := make([]byte, r.args[2])
	if err := m.Read(r.args[1], text); err != nil {
		return err
	}
	if r.query = new(query.Request); query.Decode(text, r.query) != nil {
		return unix.EBADMSG
	}
	return nil
}

// opensToChange reports whether the request is an open that may make, write or empty a file.
func (r *request) opensToChange() bool {
	return r.Class == syscalls.Open && r.flags&syscalls.WriteFlags != 0
}
