// Package cancellable lets a caller stop waiting for work that takes no context,
// such as a library's decoder.
//
// The work itself is not stopped: it runs on to its end, and its result is dropped.
// So it must put no file in place, and touch nothing that the caller changes or reads
// after an error. A loop of our own that can run for long checks its context instead.
package cancellable

import "context"

// Call returns what work returns, or ctx's error as soon as ctx ends. If ctx has
// ended already, work is not started. A panic in work is passed on to a caller that still waits.
func Call[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type outcome struct {
		value    T
		err      error
		panicked any
	}
	var none T
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() {
			o.panicked = recover()
			done <- o
		}()
		o.value, o.err = work()
	}()
	select {
	case <-ctx.Done():
	case o := <-done:
		if o.panicked != nil {
			panic(o.panicked)
		}
		if ctx.Err() == nil { // otherwise work may have seen the end of ctx too, and left something out
			return o.value, o.err
		}
	}
	return none, ctx.Err()
}

// Value is Call for work that cannot fail.
func Value[T any](ctx context.Context, work func() T) (T, error) {
	return Call(ctx, func() (T, error) { return work(), nil })
}
