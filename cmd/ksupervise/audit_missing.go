package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/complete"
	"ksupervise/internal/audit/store"
)

// missingRuns looks for gaps among the runs under review. It returns nil unless they are all
// those of some directories, because a run that was merely not chosen is not missing.
func (r *reviewer) missingRuns(args []string) *complete.Result {
	dirs := r.wholeDirectories(args)
	if len(dirs) == 0 || r.job != "" {
		return nil
	}
	// The review itself tells of each log that is damaged or cannot be read.
	apart := reviewer{trust: r.trust}
	result, err := apart.checkComplete(dirs, false, nil, func(string, audit.Verdict, error) error { return nil })
	if err != nil {
		return &complete.Result{Problems: []string{diag.Printable(err.Error())}}
	}
	return &result
}

// wholeDirectories returns the directories among args, and those of which several args name every log, as DIR/*.jsonl does.
func (r *reviewer) wholeDirectories(args []string) (dirs []string) {
	named := map[string]int{}
	for _, arg := range args {
		if info, err := os.Stat(arg); err == nil && info.IsDir() {
			dirs = append(dirs, arg)
		} else if err == nil {
			named[filepath.Dir(arg)]++
		}
	}
	for dir, count := range named {
		entries, _ := os.ReadDir(dir)
		// A directory with others in it, such as a home, is not one of logs.
		hasOthers := slices.ContainsFunc(entries, func(e os.DirEntry) bool {
			return e.IsDir() && e.Name() != audit.SignOffsDir && !strings.HasSuffix(e.Name(), store.Of(""))
		})
		logs := slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.EqualFold(filepath.Ext(e.Name()), ".jsonl") })
		if count > 1 && count == len(logs) && !hasOthers {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
