package audit

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestARecordsTimeIsInTheLayout(t *testing.T) {
	var c Chain
	random, at := rand.New(rand.NewPCG(1, 2)), time.Unix(0, 0).In(time.FixedZone("", 3600))
	for range 1000 {
		if got, want := string(c.appendTime(nil, at)), at.UTC().Format(TimeLayout); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		at = at.Add(time.Duration(random.Int64N(1e9) - 3e8)) // a clock can be set back
	}
}
