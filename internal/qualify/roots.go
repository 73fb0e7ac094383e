package qualify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"ksupervise/decide/advice"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/session"
)

// tryRoots opens something in each of the user's own roots, under the user's own policy.
func (l *lab) tryRoots() Section {
	s := Section{Guarantee: "Each root of this policy can be used"}
	roots := slices.Concat([]string{l.Policy.Workspace}, l.Policy.Write, l.Policy.Read)
	check, err := advice.Checker(l.Policy)
	if err != nil {
		return s.notMade(err)
	}
	steps := make([]step, len(roots))
	for i, root := range roots {
		steps[i] = accessTo(root, check)
	}
	controls, err := l.unsupervised(arena{inside: l.dir}, steps)
	if err != nil {
		return s.notMade(err)
	}
	outcomes, err := l.underOwnPolicy(steps)
	if err != nil {
		return s.notMade(err)
	}
	for i, o := range outcomes {
		access := map[string]string{"read": "opening ", "stat": "looking up "}[steps[i].Do] + steps[i].Path
		result := verdict(roots[i], o.Succeeded, "succeeded", access+" succeeded", access+" failed: "+cmp.Or(o.Refusal, o.Broken))
		if !controls[i].Succeeded {
			result.Control = "failed too: " + controls[i].Refusal
		}
		s.Results = append(s.Results, result)
	}
	return s
}

// accessTo chooses a file at the top of root that the policy and its permissions allow, or else root itself.
func accessTo(root string, check func(path string, write bool) advice.Answer) step {
	if info, err := os.Stat(root); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return step{Do: "stat", Path: root} // opening a device or a FIFO can have effects
	}
	if dir, err := os.Open(root); err == nil {
		defer dir.Close()
		entries, _ := dir.ReadDir(100) // root may be a file, or empty
		for _, entry := range entries {
			path := filepath.Join(root, entry.Name())
			if entry.Type().IsRegular() && check(path, false).Allowed && openAndClose(path, os.O_RDONLY) == nil {
				return step{Do: "read", Path: path}
			}
		}
	}
	return step{Do: "read", Path: root}
}

// underOwnPolicy supervises the subject from this process. `ksupervise run` would make its scratch directory in the workspace.
func (l *lab) underOwnPolicy(steps []step) ([]outcome, error) {
	input, err := json.Marshal(steps)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(l.dir+"/steps", input, 0o600); err != nil {
		return nil, err
	}
	stdin, err := os.Open(l.dir + "/steps")
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	stdout, err := os.Create(l.dir + "/outcomes")
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	status, err := session.RunSelf(l.ctx, l.Policy, l.Policy.Rules(policy.Places{}), []string{l.self, asSubject}, [3]*os.File{stdin, stdout, os.Stderr}, func(diag.Event) {})
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d", status)
	}
	out, unread := os.ReadFile(stdout.Name())
	return parseOutcomes(out, len(steps), cmp.Or(err, unread))
}
