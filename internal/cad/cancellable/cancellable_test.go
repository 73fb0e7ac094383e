package cancellable

import (
	"context"
	"errors"
	"io"
	"testing"
)

func TestTheOutcomeIsPassedOn(t *testing.T) {
	if n, err := Call(t.Context(), func() (int, error) { return 7, io.EOF }); n != 7 || !errors.Is(err, io.EOF) {
		t.Errorf("got %v, %v", n, err)
	}
	defer func() {
		if got := recover(); got != "broken" {
			t.Errorf("recovered %v", got)
		}
	}()
	_, _ = Value(t.Context(), func() int { panic("broken") })
}

func TestTheCallerDoesNotWaitOnceCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	for _, work := range []func() int{
		func() int { cancel(); <-t.Context().Done(); return 1 },
		func() int { t.Error("work was started after the cancellation"); return 1 },
	} {
		if n, err := Value(ctx, work); n != 0 || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, %v", n, err)
		}
	}
}
