package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
)

// ReadAttributes returns the extended attributes and ACLs of a file or directory as a JSON
// object, or nil if it has none, and puts the hash of that into the snapshot. Names are
// escaped as in a URL, and values are in base64.
func (o *Object) ReadAttributes() ([]byte, error) {
	values, err := o.attributes()
	if o.Attributes = ""; err != nil || len(values) == 0 {
		return nil, err
	}
	text, err := json.Marshal(values)
	o.Attributes = audit.HashOf(text)
	return text, err
}

func (o *Object) attributes() (map[string][]byte, error) {
	if !o.IsFile() && !o.IsDir() {
		return nil, nil
	}
	const maxSize = 64 << 10 // of the list and of each value, in Linux
	values := map[string][]byte{}
	err := o.AsOwner(func() error {
		if n, err := unix.Listxattr(o.Held(), nil); n <= 0 {
			return err
		}
		buffer := make([]byte, maxSize)
		n, err := unix.Listxattr(o.Held(), buffer)
		for name := range strings.SplitSeq(string(buffer[:max(n, 0)]), "\x00") {
			// The others belong to the system's security modules and to root.
			if err == nil && (strings.HasPrefix(name, "user.") || strings.HasPrefix(name, "system.")) {
				if n, err = unix.Getxattr(o.Held(), name, buffer); err == nil {
					values[url.PathEscape(name)] = slices.Clone(buffer[:n])
				} else if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
					err = nil
				}
			}
		}
		return err
	})
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		return nil, o.failure(err)
	}
	return values, nil
}

// SetAttributes gives a file or directory exactly the attributes that ReadAttributes
// returned. Setting an ACL changes the mode, so the caller sets that afterwards.
func (o *Object) SetAttributes(text []byte) error {
	wanted := map[string][]byte{}
	present, err := o.attributes()
	if err == nil && text != nil {
		err = json.Unmarshal(text, &wanted)
	}
	if err != nil {
		return err
	}
	all := maps.Clone(wanted)
	maps.Copy(all, present)
	// In this order the ACLs come last. They may take away the right to set the others.
	for _, escaped := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		name, _ := url.PathUnescape(escaped) // the kernel refuses an empty name
		err := o.AsOwner(func() error {
			if value, ok := wanted[escaped]; ok {
				return unix.Setxattr(o.Held(), name, value, 0)
			}
			return unix.Removexattr(o.Held(), name)
		})
		if err != nil {
			return fmt.Errorf("its attribute %s: %w", name, err)
		}
	}
	return nil
}
