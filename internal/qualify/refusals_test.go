package qualify

import "testing"

func TestOnlyARefusalWithAControlThatGotThroughHolds(t *testing.T) {
	through, refused, broken := outcome{Succeeded: true}, outcome{Refusal: "permission denied"}, outcome{Broken: "no room"}
	for _, c := range []struct {
		optional            bool
		control, supervised outcome
		want                string
	}{
		{false, through, refused, Held},
		{false, through, through, Failed},
		{true, refused, through, Failed},
		{true, through, broken, Failed},
		{false, refused, refused, Failed},
		{false, broken, broken, Failed},
		{true, refused, refused, NotShown},
	} {
		if got := judge(trial{optional: c.optional}, c.control, c.supervised); got.Result != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
