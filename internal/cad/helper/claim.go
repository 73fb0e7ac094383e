package helper

import "context"

type claimKey struct{}

// WithClaims returns a context in which claim is told of each helper that is started, and of each file
// or directory that is staged. The MCP server passes that on, so that the audit log can tell its calls apart.
func WithClaims(ctx context.Context, claim func(pid int, path string)) context.Context {
	return context.WithValue(ctx, claimKey{}, claim)
}

// Claim says that a process, or what lies at a path, belongs to the work of ctx alone.
func Claim(ctx context.Context, pid int, path string) {
	if claim, ok := ctx.Value(claimKey{}).(func(int, string)); ok {
		claim(pid, path)
	}
}
