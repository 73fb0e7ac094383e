package agent

import (
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
)

// A settingsFile is one of the user's that the agent gets a copy of, made anew for each run.
// Its lists hold keys with dots between them.
type settingsFile struct {
	File   inHome   `toml:"file"`
	Remove []string `toml:"remove"`
	// Keep is copied although Remove covers it.
	Keep []string `toml:"keep"`
	// Remember comes from the last run's copy, if that has it.
	Remember []string       `toml:"remember"`
	Set      map[string]any `toml:"set"`
}

// conversationsName is the directory in the workspace that holds this user's conversations with the agent.
func (p *Plan) conversationsName() string {
	return fmt.Sprintf("%s/conversations-%s-%d", p.place.Scratch, p.Profile.Name, os.Getuid())
}

func (p *Plan) conversations() string { return path.Join(p.place.Workspace, p.conversationsName()) }

// fillHome writes where earlier runs could write too. So it stays inside an os.Root, and trusts nothing that it finds.
func (p *Plan) fillHome() error {
	home, err := os.OpenRoot(p.place.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	workspace, err := os.OpenRoot(p.place.Workspace)
	if err != nil {
		return err
	}
	defer workspace.Close()
	if err := files.MakeDirectory(workspace, p.conversationsName()); err != nil {
		return err
	}
	for _, dir := range p.Profile.Conversations {
		name := "/" + path.Base(dir.name)
		if err := files.MakeDirectory(workspace, p.conversationsName()+name); err != nil {
			return err
		}
		if err := files.PutLink(home, dir.name, p.conversations()+name); err != nil {
			return err
		}
	}
	for _, name := range p.Profile.Read {
		if _, err := os.Stat(p.realPath(name.name)); err != nil {
			continue
		} else if err := files.PutLink(home, name.name, p.realPath(name.name)); err != nil {
			return err
		}
	}
	for _, s := range p.Profile.Settings {
		if err := p.copySettings(home, s); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) copySettings(home *os.Root, s settingsFile) error {
	name := s.File.name
	actual, earlier, d := p.document(name), earlierCopy(home, name), p.document(name)
	for _, keys := range s.Remove {
		d.remove(p.keys(keys))
	}
	take := func(from document, list []string) {
		for _, keys := range list {
			if v := from.get(p.keys(keys)); v != nil {
				d.set(p.keys(keys), v)
			}
		}
	}
	take(actual, s.Keep)
	take(earlier, s.Remember)
	asDocument(s.Set).each(nil, func(keys []string, v any) {
		if source, ok := v.(string); ok {
			v = p.render(source)
		}
		d.set(keys, v)
	})
	content, err := d.encode(name)
	if err != nil {
		return err
	}
	if p.holdsKey(string(content)) { // in a place that the profile does not know, such as a server's variables
		content = []byte(strings.ReplaceAll(string(content), p.Key, "withheld-by-ksupervise"))
	}
	return files.PutFile(home, name, content)
}

// keys splits at the dots first, since a key such as {{workspace}} may have dots of its own.
func (p *Plan) keys(dotted string) []string {
	keys := strings.Split(dotted, ".")
	for i := range keys {
		keys[i] = p.render(keys[i])
	}
	return keys
}

// maxEarlierCopy keeps what a run has written small enough for parsers that recurse.
const maxEarlierCopy = 1 << 20

// earlierCopy returns what the last run has made of its copy. One that cannot be read counts as empty.
func earlierCopy(home *os.Root, name string) document {
	f, err := home.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := readLimited(f, maxEarlierCopy)
	d, _ := parseDocument(name, content)
	return d
}
