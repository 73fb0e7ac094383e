package review

import (
	"strings"

	"ksupervise/internal/audit"
)

// JobName returns a run's batch job as Slurm's commands print it: 4711, or 4700_3 for a task of an array.
func JobName(job, arrayJob, arrayTask Text) Text {
	if arrayJob != "" && arrayTask != "" {
		return arrayJob + "_" + arrayTask
	}
	return job
}

// InJob reports whether the run belongs to the batch job that a user names: by its id, by the
// id of its array, or as ARRAY_TASK. The server's name after a PBS id may be left out.
func (e Entry) InJob(name string) bool {
	id := Text(strings.TrimSpace(name))
	short, _, _ := strings.Cut(string(e.Job), ".")
	return id != "" && (id == e.Job || id == Text(short) || id == e.ArrayJob || id == JobName(e.Job, e.ArrayJob, e.ArrayTask))
}

func describeJob(s *audit.Start) string {
	text := "batch job " + JobName(s.Job, s.ArrayJob, s.ArrayTask).String()
	if s.Step != "" {
		text += ", step " + s.Step.String() + ", rank " + s.Rank.String()
	}
	return text
}
