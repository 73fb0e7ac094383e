package agent

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// minDistinctKey is the length from which a key is recognised wherever it stands. A shorter one,
// such as the "none" that a model without keys is given, may be a part of anything.
const minDistinctKey = 12

// A Plan is a profile applied to this user's variables and settings.
type Plan struct {
	Profile *Profile
	// URL is the model's, and Key its key, if it has one. Header names the HTTP header
	// for the key, if that is not the one in which the agent sends what it takes for the key.
	URL    *url.URL
	Key    string
	Header string
	// Args are the user's arguments for the agent.
	Args []string

	url      string
	realHome string
	moved    map[string]string
	contents map[string]string // of the real files that were looked for, by path
	place    Place

	findingKey   bool
	keyVariables []string
	depth        int
	err          error
}

// A Place is what a run gives its agent.
type Place struct {
	Workspace, Home string
	// Program is the agent's file, after every link.
	Program string
	// Scratch is the directory of the workspace, relative to it, in which conversations are kept.
	Scratch string
	// Relay is the URL that stands for the model's, and Token what stands for its key.
	Relay, Token string
}

// NewPlan finds the model and its key. modelURL may be empty; args are the user's arguments for the agent.
func NewPlan(profile *Profile, modelURL string, args []string) (*Plan, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	p := &Plan{Profile: profile, Args: args, url: modelURL, realHome: home, moved: map[string]string{}, contents: map[string]string{}}
	for name, t := range profile.Moved {
		if to := p.render(t.source); to != "" {
			p.moved[strings.TrimPrefix(name, "~/")], _ = filepath.Abs(to)
		}
	}
	if p.url == "" {
		p.url = p.render(profile.Model.URL.source)
	}
	p.findingKey = true
	p.Key = p.render(profile.Model.Key.source)
	p.findingKey = false
	p.Header = p.render(profile.Model.Header.source)
	for _, s := range profile.Settings {
		p.document(s.File.name) // so that a broken one stops the start
	}
	switch problem := p.render(profile.Model.Problem.source); {
	case p.err != nil:
		return nil, p.err
	case problem != "":
		return nil, errors.New(strings.Join(strings.Fields(problem), " "))
	case p.url == "":
		return nil, errors.New(strings.TrimSpace("no model is named, and ksupervise assumes none. Give its URL with --model-url. " + profile.Model.Advice))
	case strings.ContainsFunc(p.Key, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, errors.New("the model's key holds a line break, or another character that HTTP does not allow")
	}
	if p.URL, err = url.Parse(p.url); err != nil || p.URL.Hostname() == "" || p.URL.Scheme != "http" && p.URL.Scheme != "https" {
		return nil, errors.New("the model's URL must be like https://HOST/PATH or http://HOST:PORT/PATH")
	} else if p.URL.User != nil {
		return nil, errors.New("the model's URL holds a user name or password; give the key in the agent's usual way instead")
	}
	p.URL.Path, p.URL.RawPath = strings.TrimRight(p.URL.Path, "/"), ""
	return p, nil
}

func (p *Plan) holdsKey(text string) bool {
	return len(p.Key) >= minDistinctKey && strings.Contains(text, p.Key)
}

// KeyVariables returns the names of the variables that the key was looked for in, or that hold it.
func (p *Plan) KeyVariables() []string {
	names := slices.Clone(p.keyVariables)
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); p.holdsKey(value) {
			names = append(names, name)
		}
	}
	return names
}

// Trusted returns the files that say where the key is sent, or would if they existed. No run may change them.
func (p *Plan) Trusted() []string {
	trusted := slices.Sorted(maps.Keys(p.contents))
	if file, err := filepath.Abs(p.Profile.File); err == nil && p.Profile.File != "" {
		trusted = append(trusted, file)
	}
	return trusted
}

// KeyFiles returns the files that hold the key. No run may read them.
func (p *Plan) KeyFiles() []string {
	return slices.DeleteFunc(p.Trusted(), func(file string) bool { return !p.holdsKey(p.contents[file]) })
}

// Read returns those of the user's files and directories that the agent reads as they are.
func (p *Plan) Read() (paths []string) {
	for _, name := range p.Profile.Read {
		if _, err := os.Stat(p.realPath(name.name)); err == nil {
			paths = append(paths, p.realPath(name.name))
		}
	}
	return paths
}

// Start fills the agent's home, and returns its arguments and the variables to set. An empty value removes a variable.
func (p *Plan) Start(place Place) (args []string, variables map[string]string, err error) {
	p.place = place
	if err := p.fillHome(); err != nil {
		return nil, nil, fmt.Errorf("cannot set up the home of %s in %s: %w", p.Profile.Name, place.Home, err)
	}
	for _, t := range p.Profile.Arguments {
		if arg := p.render(t.source); arg != "" {
			args = append(args, arg)
		}
	}
	variables = map[string]string{}
	for name, t := range p.Profile.Environment {
		variables[name] = p.render(t.source)
	}
	return append(args, p.Args...), variables, p.err
}
