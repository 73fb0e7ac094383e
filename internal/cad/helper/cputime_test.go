package helper

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"
)

func TestWorkEndsAtItsLimitOfProcessorTime(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const limit = 50 * time.Millisecond
	clock := ThreadClock()
	start := clock.Used()
	ctx, cancel := clock.WithLimit(t.Context(), limit)
	defer cancel()
	for ctx.Err() == nil {
		clock.Used()
	}
	// On a machine that is busy enough, the wall's clock ends it first.
	byWall := errors.Is(ctx.Err(), context.DeadlineExceeded)
	if used := clock.Used() - start; !errors.Is(context.Cause(ctx), context.DeadlineExceeded) || used == 0 || !byWall && used < limit {
		t.Errorf("it ended after %v with %v", used, context.Cause(ctx))
	}
}
