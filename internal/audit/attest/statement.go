package attest

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/origin"
	"ksupervise/internal/files"
)

const (
	statementType = "https://in-toto.io/Statement/v1"
	predicateType = "https://slsa.dev/provenance/v1"
	buildType     = "urn:ksupervise:run:v1"
	builderID     = "urn:ksupervise"

	// maxWord is the longest word of a command line that is passed on. A longer one is probably a script.
	maxWord = 200
	leftOut = "(left out)"
)

// A Statement says where one file came from. It is meant for people outside the
// lab, so it has no absolute path or host name, and names only those who have signed the run off.
type Statement struct {
	Type          string     `json:"_type"`
	Subject       []Resource `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     struct {
		BuildDefinition struct {
			BuildType          string `json:"buildType"`
			ExternalParameters struct {
				Command   []string        `json:"command"`
				Reason    string          `json:"reason,omitempty"`
				ToolCalls []*history.Call `json:"toolCalls,omitempty"`
			} `json:"externalParameters"`
			InternalParameters   map[string]any `json:"internalParameters"`
			ResolvedDependencies []Resource     `json:"resolvedDependencies"`
		} `json:"buildDefinition"`
		RunDetails struct {
			Builder struct {
				ID           string            `json:"id"`
				Version      map[string]string `json:"version"`
				Dependencies []Resource        `json:"builderDependencies,omitempty"`
			} `json:"builder"`
			Metadata struct {
				InvocationID audit.Text `json:"invocationId"`
				StartedOn    time.Time  `json:"startedOn"`
				FinishedOn   time.Time  `json:"finishedOn"`
			} `json:"metadata"`
			Byproducts []Resource `json:"byproducts"`
		} `json:"runDetails"`
	} `json:"predicate"`
}

// A Resource is in-toto's description of a file.
type Resource struct {
	Name        string                `json:"name"`
	Digest      map[string]audit.Text `json:"digest,omitempty"`
	Annotations map[string]any        `json:"annotations,omitempty"`
}

func resource(name string, sha256 audit.Text, annotations map[string]any) Resource {
	return Resource{audit.Text(name).String(), map[string]audit.Text{"sha256": sha256}, annotations}
}

// New returns the statement that a run made a file. It verifies the run's log once more, which must be intact.
func New(answer *origin.Answer, made *origin.Finding, trust audit.Trust) (*Statement, error) {
	s := &Statement{Type: statementType, PredicateType: predicateType}
	build, details := &s.Predicate.BuildDefinition, &s.Predicate.RunDetails
	var start audit.Start
	refusals, status := 0, 0
	v, err := audit.ReadFile(string(made.Log), trust, func(r *audit.Record) error {
		if r.Event == audit.RunStart {
			start = r.Start
		} else if r.Event == audit.RunEnd && r.Status != nil {
			status = *r.Status
		} else if r.Decision == audit.Deny {
			refusals += r.Count()
		}
		return nil
	})
	if err != nil {
		return nil, err
	} else if v.Result != audit.Intact || v.Run != made.Run {
		return nil, fmt.Errorf("%s changed while it was being read", made.Log)
	}
	workspace := string(start.Policy.Workspace)
	name := relative(string(made.Path), workspace)
	if given := path.Base(string(answer.File)); given != path.Base(name) {
		name = given // a renamed copy
	}
	s.Subject = []Resource{resource(name, answer.SHA256, nil)}

	build.BuildType = buildType
	build.ExternalParameters.Command, build.ExternalParameters.ToolCalls = command(start.Argv, workspace), made.ToolCalls
	limits := append(append([]string{}, answer.Limits...), made.Limits...)
	var unhashed int
	if build.ResolvedDependencies, unhashed = dependencies(made, workspace); unhashed > 0 {
		limits = append(limits, fmt.Sprintf("Files that the run read or ran, but that have no hash in the log, are left out (%d).", unhashed))
	}
	for i, limit := range limits {
		limits[i] = strings.ReplaceAll(limit, made.Log.String(), "The log")
	}
	build.InternalParameters = map[string]any{
		"exitStatus": status, "refusals": refusals, "limits": limits,
		"networkExceptions": len(start.Policy.AllowConnect), "allowLoopback": start.Policy.AllowLoopback,
		"landlockAbi": start.Layers.LandlockABI, "network": start.Layers.Network, "watch": start.Layers.Watch,
	}

	details.Builder.ID, details.Builder.Version = builderID, map[string]string{"ksupervise": start.Version.String()}
	if start.SupervisorSHA256 != "" {
		details.Builder.Dependencies = []Resource{resource("ksupervise", start.SupervisorSHA256, nil)}
	}
	details.Metadata.InvocationID, details.Metadata.StartedOn, details.Metadata.FinishedOn = start.Run, made.Begun, made.Time
	details.Byproducts = []Resource{resource("the last record of the audit log", audit.Text(v.Head), map[string]any{"key": v.Key, "records": v.Records})}
	return s, nil
}

// dependencies returns the inputs, programs and libraries that have a hash, and counts the others.
func dependencies(made *origin.Finding, workspace string) (all []Resource, unhashed int) {
	all = []Resource{}
	seen := map[history.File]bool{}
	add := func(f history.File, annotations map[string]any) {
		if f = (history.File{Path: f.Path, Content: audit.Content{SHA256: f.SHA256}}); seen[f] {
			return
		}
		if seen[f] = true; f.SHA256 == "" {
			unhashed++
		} else {
			all = append(all, resource(relative(string(f.Path), workspace), f.SHA256, annotations))
		}
	}
	for _, in := range made.Inputs {
		annotations := map[string]any{"role": "input"}
		if !files.Under(string(in.Path), workspace) {
			annotations["outsideWorkspace"] = true
		}
		if o := in.Origin; o != nil && o.Role == history.Made && o.Integrity == audit.Intact {
			annotations["madeByRun"] = o.Run
		}
		add(in.File, annotations)
	}
	for _, program := range made.Programs {
		add(program.File, map[string]any{"role": "program"})
	}
	for _, program := range made.Programs {
		for _, library := range program.Libraries {
			add(library, map[string]any{"role": "library"})
		}
	}
	return all, unhashed
}

// relative returns a path from the workspace, or only the last name of one outside it.
func relative(name, workspace string) string {
	if name == workspace {
		return "."
	} else if rest, inside := strings.CutPrefix(name, workspace+"/"); inside {
		return rest
	}
	return path.Base(name)
}

// command returns a command line with relative paths. A word that may hold another path, a URL or a script is left out.
func command(argv []audit.Text, workspace string) (words []string) {
	plain := regexp.MustCompile(`^[\pL\pN_.+,=-]*$|^(--[\w-]+=)?[\pL\pN_.][\pL\pN_. -]*(/[\pL\pN_.-]+)*/?$`)
	for _, arg := range argv {
		flag, word := "", string(arg)
		if i := strings.Index(word, "=/"); i > 0 && word[0] == '-' {
			flag, word = word[:i+1], word[i+1:]
		}
		if path.IsAbs(word) {
			word = relative(word, workspace)
		}
		if word = flag + word; len(word) > maxWord || !plain.MatchString(word) || strings.Contains(word, " /") || strings.Contains(word, "../") {
			word = leftOut
		}
		words = append(words, word)
	}
	return words
}
