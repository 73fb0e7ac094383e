package model

import "context"

// ReadFile reads a file of at most limit bytes. It gives up when ctx ends, and does not wait for a pipe's writer.
func ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	return readFile(ctx, path, limit)
}

// ReadText is ReadFile for text, which it returns as UTF-8 without a byte order mark.
func ReadText(ctx context.Context, path string, limit int64) (string, error) {
	return readText(ctx, path, limit)
}

// Text returns the text of a file's content, as ReadText does.
func Text(content []byte) string { return string(decode(content)) }
